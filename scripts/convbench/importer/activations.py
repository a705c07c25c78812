"""Recognises activations that an exporter wrote as several element-wise operators.

The operators between one tensor and a later layer are evaluated on sample values and compared
with the known functions, so neither the order of the operands nor the decomposition matters.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convbench.importer.elementwise import BINARY_FUNCTIONS
from convbench.importer.graph import UNBOUNDED, Array, Constant, Graph, Layer, Tensor

MAX_PATTERN_LAYERS = 12
MAX_SLOPES = 1 << 16
# Of f(x) / x. It admits constants that were rounded to FP16, but not GELU's tanh approximation.
TOLERANCE = 1.1e-4
_MAGNITUDES = np.concatenate([np.arange(0.05, 6, 0.25), np.logspace(1, 30, 8)])
# Ascending, along an axis before n, h, w and c.
SAMPLES = np.concatenate([-_MAGNITUDES[::-1], _MAGNITUDES]).reshape(-1, 1, 1, 1, 1)

compute_erf = np.vectorize(math.erf, otypes=[float])
UNARY_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "clamp": lambda x: x,
    "erf": compute_erf,
    "exp": np.exp,
    "hardsigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "leaky-relu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
}
GATES = {  # f(x) / x
    "hardswish": UNARY_FUNCTIONS["hardsigmoid"](SAMPLES, 1 / 6, 0.5),
    "silu": UNARY_FUNCTIONS["sigmoid"](SAMPLES),
    "gelu": (1 + compute_erf(SAMPLES / math.sqrt(2))) / 2,
}


def is_pattern_part(layer: Layer) -> bool:
    return (
        (layer.op in UNARY_FUNCTIONS or layer.op in BINARY_FUNCTIONS)
        and all(tensor.shape == layer.output.shape for tensor in layer.inputs)
        and (not layer.weights or layer.weights.values.size <= MAX_SLOPES)
    )


def find_subgraph(
    last: Layer, producers: dict[Tensor, Layer], indices: dict[Layer, int]
) -> tuple[Tensor, list[Layer]] | None:
    """Returns the nearest tensor that alone determines `last`, and the layers in between."""
    frontier, layers = set(last.inputs), [last]
    while len(frontier) > 1:
        candidates = [producers[tensor] for tensor in frontier if tensor in producers]
        layer = max(candidates, key=indices.__getitem__, default=None)
        if not layer or len(layers) == MAX_PATTERN_LAYERS or not is_pattern_part(layer):
            return None
        if layer.output.quantization:  # the model rounds here
            return None
        frontier = frontier - {layer.output} | set(layer.inputs)
        layers.append(layer)
    return frontier.pop(), layers[::-1]


def evaluate_gate(root: Tensor, layers: list[Layer]) -> Array:
    """Returns f(x) / x at SAMPLES."""
    values = {root: SAMPLES}
    for layer in layers:
        operands = [values[tensor] for tensor in layer.inputs]
        if layer.op in UNARY_FUNCTIONS:
            result = UNARY_FUNCTIONS[layer.op](*operands, **layer.fields)
        else:
            if layer.weights:
                operands.insert(0 if layer.fields.get("reversed") else 1, layer.weights.to_real())
            result = BINARY_FUNCTIONS[layer.op](*operands)
        values[layer.output] = np.clip(result, *layer.bounds)
    return np.asarray(values[layers[-1].output] / SAMPLES)


def match_activation(last: Layer, root: Tensor, layers: list[Layer]) -> list[Layer]:
    """Returns the layers that replace `last`, which is itself if nothing matches."""
    gate = evaluate_gate(root, layers)
    layer = replace(last, inputs=[root], fields={}, bounds=UNBOUNDED)
    factor = float(gate[-1].flat[0])
    for op, expected in GATES.items():
        if np.allclose(gate / factor, expected, rtol=0, atol=TOLERANCE):
            layer.op, layer.outputs = op, [Tensor(root.shape)]
            scale = Constant(np.full((1, 1, 1, 1), factor, np.float32))
            product = replace(last, op="multiply", inputs=layer.outputs, fields={}, weights=scale)
            return [layer, product]
    slopes = gate[0].astype(np.float32)
    if not np.allclose(gate, np.where(SAMPLES < 0, slopes, 1), rtol=1e-6, atol=1e-7):
        return [last]
    if slopes.size == 1:
        layer.op, layer.fields = "leaky-relu", {"alpha": slopes.item()}
    else:
        names = (part.weights.name for part in layers if part.weights)
        layer.op, layer.weights = "prelu", Constant(slopes, max(names, key=len))
    return [layer]


def recognize_activations(graph: Graph) -> None:
    """Finds hard-swish, SiLU and GELU, each times a factor, and leaky ReLU and PReLU."""
    producers = graph.get_producers()
    indices = {layer: index for index, layer in enumerate(graph.layers)}
    layers = []
    for layer in graph.layers:
        is_junction = len(layer.inputs) == 2 and is_pattern_part(layer)
        subgraph = find_subgraph(layer, producers, indices) if is_junction else None
        layers += match_activation(layer, *subgraph) if subgraph else [layer]
    graph.layers = layers
    graph.remove_dead_layers()
