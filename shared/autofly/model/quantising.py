"""Convolutions in int8, for ONNX Runtime on a processor."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx

from autofly.arrays import Arrays, Picture


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser would set up the whole program's logging, and fill it with advice."""
    logging.root.addHandler(guard := logging.NullHandler())
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
        logging.root.removeHandler(guard)


class _Reader:
    def __init__(self, pictures: Iterable[Picture]) -> None:
        self._batches = ({"image": rgb[None]} for rgb in pictures)

    def get_next(self) -> Arrays | None:
        return next(self._batches, None)


@_quiet()
def convolutions(source: Path, file: Path, pictures: Iterable[Picture]) -> None:
    """The activations' ranges are those that the pictures reach.

    The first convolution and the last two have too few channels to gain by it. Weights have seven bits, since sums of
    eight overflow on processors without VNNI.
    """
    from onnxruntime.quantization import QuantType, quantize_static

    nodes = list(onnx.load(source).graph.node)
    places = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    quantize_static(
        source,
        file,
        _Reader(pictures),
        op_types_to_quantize=["Conv", "Relu", "Add"],
        per_channel=True,
        reduce_range=True,
        activation_type=QuantType.QUInt8,
        nodes_to_exclude=[node.name for node in nodes[: places[1]] + nodes[places[-2] :]],
    )
