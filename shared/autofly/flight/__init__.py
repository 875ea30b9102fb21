"""What runs on or beside the aircraft: the pilot, safety, flight logs and the device adapters."""
