"""The `autofly` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys

import typer

from autofly.errors import AutoFlyError, describe
from autofly_services.cli import (
    bench,
    data,
    demo,
    depth,
    dialog,
    doctor,
    evaluating,
    flying,
    logs,
    policies,
    serving,
    sitl,
    training,
)

app = typer.Typer(
    help="Name an object, and a drone flies to it through obstacles from one RGB camera.",
    epilog="Example: autofly demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    serving.up,
    serving.sim,
    sitl.sitl,
    flying.fly,
    policies.act,
    policies.pull,
    policies.export,
    evaluating.evaluate,
    bench.bench,
    data.collect,
    training.train,
    training.agent,
    flying.record,
    logs.replay,
    serving.keys,
    serving.gateway,
    serving.stages,
    doctor.doctor,
):
    app.command("eval" if command is evaluating.evaluate else None)(command)
app.add_typer(data.group, name="data")
app.add_typer(depth.group, name="depth")
app.add_typer(dialog.group, name="dialog")


def main() -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):  # these clean up as Ctrl-C does
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.TyperException as error:
        message = " ".join(error.format_message().split())
    except (AutoFlyError, ModuleNotFoundError, OSError) as error:
        message = describe(error)
    except KeyboardInterrupt, typer.Abort:
        sys.exit(130)
    print(f"autofly: {message}", file=sys.stderr)
    sys.exit(2)
