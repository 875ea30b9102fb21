"""A transformer's matrix products in int8, for ONNX Runtime on a processor.

Each token has a scale of its own, found as it passes: with one for all, a few large tokens drown the rest.
A channel that is large in every token hands half of that size over to the weights, as in SmoothQuant.
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from autofly.arrays import Array, Arrays, Floats
from autofly.engines.onnx import on_the_processor

VENDOR = "com.microsoft"


def weights_in_int8(weights: Floats) -> tuple[Array, Floats]:
    """And each column's scale. Without VNNI, neighbours' products are summed in 16 bits, so no pair may pass 128."""
    pairs = np.pad(weights, ((0, len(weights) % 2), (0, 0))).reshape(-1, 2, weights.shape[1])
    largest = np.maximum(pairs.clip(0).sum(1), -pairs.clip(None, 0).sum(1)).max(0)
    scales = np.maximum(largest, 1e-20) / 127
    return np.rint(weights / scales).astype(np.int8), scales


def _seen(model: onnx.ModelProto, folder: Path, names: list[str], calls: Sequence[Arrays]) -> dict[str, Floats]:
    """The tokens that those values hold in these calls, each brought to a root mean square of 1."""
    asking = onnx.ModelProto()
    asking.CopyFrom(model)
    asking.graph.ClearField("output")
    asking.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    with tempfile.NamedTemporaryFile(dir=folder) as file:  # beside its weights
        onnx.save(asking, file.name)
        run = on_the_processor(file.name)
    seen = {}
    for name, *values in zip(names, *(run(**call) for call in calls), strict=True):
        tokens = np.concatenate([value.reshape(-1, value.shape[-1]) for value in values])
        seen[name] = tokens / np.sqrt(np.mean(tokens**2, 1, keepdims=True) + 1e-20)
    return seen


class _Writer:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self.nodes = graph, list[onnx.NodeProto]()

    def __call__(self, operator: str, *inputs: str | Array | np.generic, name: str = "", domain: str = "") -> str:
        """Adds a node, whose inputs are names or constants, and gives its output's name."""
        name, names = name or f"int8.{len(self.nodes)}", []
        for place, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{name}.{place}")
            if not isinstance(value, str):
                self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        self.nodes.append(helper.make_node(operator, names, [name], domain=domain))
        return name


def _rewrite(write: _Writer, source: str, tokens: Floats, products: dict[str, Floats]) -> None:
    """All `products` of one value, by their outputs' names."""
    sizes, one = np.mean(tokens**4, 0) ** 0.25, np.float32(1)
    reach = np.sqrt(np.sum([np.mean(weights**2, 1) for weights in products.values()], 0))
    handed = np.sqrt((sizes + 0.1 * sizes.mean() + 1e-9) / (reach + 0.01 * reach.mean() + 1e-9)).astype(np.float32)
    below, span = -(tokens / handed).min(1), np.ptp(tokens / handed, 1) + 1e-20
    zero = np.clip(255 * np.median(below / span), 8, 247).astype(np.uint8)  # behind a GELU, little is negative

    even, last = write("Mul", source, 1 / handed), np.array([-1])
    high = write("Div", write("ReduceMax", even, last), np.float32(255 - zero))
    low = write("Div", write("ReduceMin", even, last), -np.float32(zero))
    step = write("Max", high, low, np.float32(1e-20))
    levels = write("QuantizeLinear", write("Div", even, step), one, zero)
    for name, weights in products.items():
        rounded, scales = weights_in_int8(weights * handed[:, None])
        sums = write("MatMulIntegerToFloat", levels, rounded, one, scales, zero, domain=VENDOR)
        write("Mul", sums, step, name=name)


def _linear(graph: onnx.GraphProto, folder: Path) -> dict[str, dict[str, Callable[[], Floats]]]:
    """For each value that holds tokens: the outputs of the layers that take it, and how to read their weights.

    Resizing is a product too, but of planes, and pixels must stay exact. So must the graph's own outputs.
    """
    stored = {t.name: partial(numpy_helper.to_array, t, str(folder)) for t in graph.initializer if len(t.dims) == 2}
    weights: dict[str, Callable[[], Floats]] = dict(stored)
    values = *graph.input, *graph.value_info
    of_tokens = {value.name for value in values if len(value.type.tensor_type.shape.dim) == 3}
    layers, outputs = defaultdict[str, dict[str, Callable[[], Floats]]](dict), {value.name for value in graph.output}
    for node in graph.node:
        if node.op_type == "Transpose" and node.input[0] in stored:
            weights[node.output[0]] = partial(lambda read: read().T, stored[node.input[0]])
        linear = node.op_type == "MatMul" and node.input[0] in of_tokens and node.input[1] in weights
        if linear and node.output[0] not in outputs:
            layers[node.input[0]][node.output[0]] = weights[node.input[1]]
    return dict(layers)


def write(source: Path, file: Path, large: bool, calls: Sequence[Arrays]) -> None:
    """`calls` are inputs like those that it will get."""
    model = onnx.load(source, load_external_data=False)
    graph, layers = model.graph, _linear(model.graph, source.parent)
    seen, writer = _seen(model, source.parent, list(layers), calls) if layers else {}, _Writer(graph)
    for node in graph.node:
        if node.op_type != "MatMul" or node.output[0] not in (products := layers.get(node.input[0], {})):
            writer.nodes.append(node)
        elif (tokens := seen.pop(node.input[0], None)) is not None:
            _rewrite(writer, node.input[0], tokens, {name: read() for name, read in products.items()})
    used, nodes = {output.name for output in graph.output}, list[onnx.NodeProto]()
    for node in reversed(writer.nodes):
        if not used.isdisjoint(node.output):
            nodes.insert(0, node)
            used.update(node.input)
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    model = helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, kept, value_info=graph.value_info),
        opset_imports=[*model.opset_import, helper.make_opsetid(VENDOR, 1)],
        ir_version=model.ir_version,
    )
    onnx.load_external_data_for_model(model, str(source.parent))
    onnx.save(model, file, save_as_external_data=large, location=f"{file.name}.data")
    if large:  # it is made for its owner alone, and a container may serve it as another user
        shutil.copymode(file, f"{file}.data")
