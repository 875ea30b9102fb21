"""Checks that take too long for CI. Each prints its figures, and exits with 1 if a promise was broken."""

import json
import os
import sys

import typer

from support.commands import isolated

app = typer.Typer(add_completion=False, help=__doc__, no_args_is_help=True)


def _finish(figures):
    print(json.dumps(figures, indent=1))
    raise typer.Exit(bool(figures["violations"]))


@app.command()
def faults(count: int = 200, seed: int = 0, only: str = ""):
    """Break each part while two drones fly. ONLY is a part of the faults' names."""
    from drills import injection

    _finish(injection.run(count, seed, only))


@app.command()
def overload(seconds: float = 20):
    """Offer ten times what the services can answer."""
    from drills import load

    _finish(load.overload(seconds))


@app.command()
def soak(minutes: float = 30):
    """Let drones come and go, and watch what the services hold."""
    from drills import load

    _finish(load.soak(60 * minutes))


if __name__ == "__main__":
    if not os.environ.get("AUTOFLY_TEST_ISOLATED"):
        again = isolated("env", "AUTOFLY_TEST_ISOLATED=1", sys.executable, "-m", "drills", *sys.argv[1:])
        os.execvp(again[0], again)
    app()
