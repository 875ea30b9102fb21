"""The operator's terminal during a flight. Neither a slow terminal nor a quiet keyboard ever holds up the pilot."""

import os
import queue
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autofly.flight.lookout import Lookout
from autofly.flight.pilot import Pilot

REPORT_SECONDS = 2.0
Messages = queue.SimpleQueue[str | None]


def _listen(pilot: Pilot, over: threading.Event) -> None:
    unfinished = b""
    with suppress(OSError):
        while not over.is_set():
            if not select.select([0], [], [], 0.2)[0]:
                continue
            if not (typed := os.read(0, 1024)):
                return
            *lines, unfinished = (unfinished + typed).split(b"\n")
            for line in filter(bytes.strip, lines):
                pilot.tell(line.decode(errors="replace").strip().lower())


def _progress(pilot: Pilot, lookout: Lookout) -> str:
    parts = [pilot.authority.mode, f"{lookout.frames} frames"]
    if decision := lookout.decision:
        action = decision.action
        parts.append(
            f"{action.status}, forward {action.forward:.1f} yaw {action.yaw_rate:+.1f} climb {action.climb:+.1f}"
        )
        parts.append(f"latency {lookout.latencies[-1] * 1000:.0f} ms")
    if lookout.agreement is not None:
        parts.append(f"depth agreement {lookout.agreement:.2f}")
    return " | ".join(parts)


def _report(pilot: Pilot, lookout: Lookout, messages: Messages) -> None:
    while True:
        try:
            message = messages.get(timeout=REPORT_SECONDS)
        except queue.Empty:
            message = _progress(pilot, lookout)
        if message is None:
            return
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)


@contextmanager
def attending(pilot: Pilot, lookout: Lookout, messages: Messages) -> Iterator[list[int]]:
    """Typed words go to the pilot. Ctrl-C, Ctrl-Z, termination and a lost terminal all interrupt it.

    Gives the list of the signals that came.
    """
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)
    came: list[int] = []
    over = threading.Event()

    def stop(number: int, _: object) -> None:
        came.append(number)
        pilot.interrupt()

    before = {ending: signal.signal(ending, stop) for ending in endings}
    # Reading the terminal from the background would otherwise suspend the whole pilot.
    before[signal.SIGTTIN] = signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    threading.Thread(target=_listen, args=(pilot, over), daemon=True).start()
    reporter = threading.Thread(target=_report, args=(pilot, lookout, messages), daemon=True)
    reporter.start()
    try:
        yield came
    finally:
        over.set()
        for ending, handler in before.items():
            signal.signal(ending, handler)
        messages.put(None)
        reporter.join(1.0)
