"""Child processes that report when they are ready, and never outlive their parent."""

import contextlib
import json
import os
import pkgutil
import select
import signal
import subprocess
import sys
import threading
import time
from typing import Any, Self

from autofly.errors import AutoFlyError, ServiceError, describe


class Child:
    """Runs `function(**settings)`, named as `module:function`, in a new interpreter.

    The function is a generator: it yields once, a JSON value, when it is ready, and then runs until it is terminated.
    """

    def __init__(self, function: str, *, grace: float = 1.0, **settings: Any) -> None:
        self.name, self._grace = function.removesuffix(":serve").replace(":", ".").rpartition(".")[2], grace
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, function, str(grace)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # Ctrl-C goes to the parent alone, which stops its children in order
        )
        assert self.process.stdin
        self.process.stdin.write(json.dumps(settings, default=os.fspath).encode() + b"\n")

    def ready(self, timeout: float | None) -> Any:
        """What the function yielded. An error that it raised for the user is raised here."""
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            raise ServiceError(f"the {self.name} process did not start within {timeout:g} s")
        return self._report()

    def _report(self) -> Any:
        assert self.process.stdout
        report = json.loads(self.process.stdout.readline() or "{}")
        if "ready" not in report:
            raise ServiceError(report.get("error", f"the {self.name} process has ended"))
        return report["ready"]

    def check(self) -> None:
        """Raise if the process has ended."""
        while self.process.poll() is not None:
            self._report()

    def stop(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(self._grace)
        self.process.kill()  # frozen, or stuck in a driver
        self.process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _main() -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever libraries print must not pass for a report
    settings = json.loads(sys.stdin.readline())

    def follow_parent() -> None:
        os.read(0, 1)  # returns when the parent's end closes, however the parent went
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(float(sys.argv[2]))
        os._exit(1)  # its cleaning up hangs, and nobody is left to kill it

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=follow_parent, daemon=True).start()
    try:
        with contextlib.closing(pkgutil.resolve_name(sys.argv[1])(**settings)) as running:
            for ready in running:
                print(json.dumps({"ready": ready}), file=reports)
    except (AutoFlyError, ModuleNotFoundError, OSError) as error:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # all is cleaned up, and the parent is about to send it
        print(json.dumps({"error": describe(error)}), file=reports)
        os._exit(2)
    except SystemExit:
        os._exit(0)  # the function has cleaned up; libraries' exit hooks would only wait for what is gone
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # an exit hook would print a traceback for it


if __name__ == "__main__":
    _main()
