"""Fuzzes one of our parsers with atheris: python -m drills.fuzz wire -max_total_time=60

A parser may refuse its input with one of our errors. Any other exception, and a hang, is a fault.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["autofly"]):
    from support import parsers

if __name__ == "__main__":
    parse, seeds = parsers.ALL[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=5", "-artifact_prefix=runs/", *sys.argv[2:]], parse)
        Path("runs").mkdir(exist_ok=True)
        atheris.Fuzz()
