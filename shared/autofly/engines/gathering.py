"""Batches, made of the calls that several threads make to one engine."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from autofly.arrays import Array, Arrays


@dataclass(eq=False)
class _Call:
    kind: Hashable
    inputs: Arrays
    outputs: Future[list[Array]] = field(default_factory=Future)


class Gathering:
    """A call that finds the engine free runs at once. Those that come meanwhile run together, next."""

    def __init__(
        self, run: Callable[[Sequence[Arrays]], list[list[Array]]], kind: Callable[[Arrays], Hashable], most: int
    ) -> None:
        """Only calls of one `kind` share a batch."""
        self._run, self._kind, self._most = run, kind, most
        self._waiting: list[_Call] = []
        self._changed = threading.Condition()

    def __call__(self, **inputs: Array) -> list[Array]:
        call = _Call(self._kind(inputs), inputs)
        with self._changed:
            self._waiting.append(call)
            self._changed.wait_for(lambda: call.outputs.done() or self._waiting[0] is call)
            batch = [] if call.outputs.done() else [other for other in self._waiting if other.kind == call.kind]
        if batch:
            self._settle(batch[: self._most])
        return call.outputs.result()

    def _settle(self, batch: list[_Call]) -> None:
        try:
            for call, outputs in zip(batch, self._run([call.inputs for call in batch]), strict=True):
                call.outputs.set_result(outputs)
        except BaseException as error:  # each caller raises it
            for call in batch:
                call.outputs.set_exception(error)
        with self._changed:
            self._waiting = [call for call in self._waiting if call not in batch]
            self._changed.notify_all()
