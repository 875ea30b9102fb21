"""PSC-AVDN: a dialog and an overhead map give the place to fly to."""
