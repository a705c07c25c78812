"""Merges the layers that a runtime would not run by themselves."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convbench.importer import activations, movement_fusion
from convbench.importer.graph import (
    CLAMPING_OPS,
    CONVOLUTIONS,
    UNBOUNDED,
    Array,
    Constant,
    Graph,
    Layer,
    Tensor,
)

FACTOR_TOLERANCE = 2.1e-5  # exporters write 1 / 6 as 0.16667


def fuse_layers(graph: Graph) -> None:
    activations.recognize_activations(graph)
    merge_pairs(graph, merge_factors)
    merge_pairs(graph, drop_unit_factor)
    merge_pairs(graph, merge_hardsigmoid)
    merge_pairs(graph, merge_into_hardsigmoid)  # a shift
    merge_pairs(graph, merge_into_hardsigmoid)  # the scale before it
    merge_pairs(graph, merge_epilogue)
    movement_fusion.restore_dilation(graph)
    merge_pairs(graph, merge_epilogue)
    movement_fusion.merge_slices(graph)
    movement_fusion.find_space_to_depth(graph)
    movement_fusion.fold_block_shuffles(graph)
    movement_fusion.fold_padding(graph)
    movement_fusion.bypass_broadcasts(graph)
    graph.remove_dead_layers()


def merge_pairs(graph: Graph, merge: Callable[[Layer, Layer], bool]) -> None:
    """Calls `merge(first, second)` where `second` reads only `first`, and nothing else does.

    If it returns True, it has made `first` compute both. A tensor that the model quantises
    stays, unless `second` is a clamp that keeps its scale.
    """
    readers = graph.get_readers()
    producers: dict[Tensor, Layer] = {}
    layers = []
    for layer in graph.layers:
        first = producers.get(layer.inputs[0]) if layer.op and len(layer.inputs) == 1 else None
        if (
            first
            and first.op
            and len(readers[first.output]) == 1
            and (
                first.output.quantization is None
                or (layer.op == "clamp" and first.output.quantization == layer.output.quantization)
            )
            and merge(first, layer)
        ):
            first.outputs = layer.outputs
        else:
            first = layer
            layers.append(layer)
        producers.update(dict.fromkeys(first.outputs, first))
    graph.layers = layers


def get_affine(layer: Layer) -> tuple[Array, Array] | None:
    """Returns the scale and the shift if `layer` applies one of each per channel, or to all."""
    if not layer.weights or layer.op not in ("add", "subtract", "multiply"):
        return None
    if layer.weights.dims[:3] != (1, 1, 1) or layer.inputs[0].shape != layer.output.shape:
        return None
    values, one = layer.weights.to_real().ravel(), np.ones(1, np.float32)
    if layer.op == "multiply":
        return values, 0 * one
    if layer.op == "add":
        return one, values
    return (-one, values) if layer.fields.get("reversed") else (one, -values)


def get_scalar_affine(layer: Layer) -> tuple[float, float] | None:
    affine = get_affine(layer)
    if not affine or affine[0].size * affine[1].size > 1 or layer.bounds != UNBOUNDED:
        return None
    scale, shift = affine[0].item(), affine[1].item()
    return (scale, shift) if math.isfinite(scale + shift) else None


def get_factor(layer: Layer) -> float:
    """Returns NaN unless `layer` multiplies by one number."""
    affine = get_scalar_affine(layer)
    return affine[0] if affine and layer.op == "multiply" else math.nan


def merge_factors(first: Layer, second: Layer) -> bool:
    product = get_factor(first) * get_factor(second)
    if math.isnan(product):
        return False
    first.weights = Constant(np.full((1, 1, 1, 1), product, np.float32))
    return True


def drop_unit_factor(_first: Layer, second: Layer) -> bool:
    return abs(get_factor(second) - 1) < FACTOR_TOLERANCE


def merge_hardsigmoid(first: Layer, second: Layer) -> bool:
    """clamp(x, 0, m) / m, as in ReLU6(x + 3) / 6."""
    factor, (least, most) = get_factor(second), first.bounds
    if not (first.op == "clamp" and least == 0 and abs(factor * most - 1) < FACTOR_TOLERANCE):
        return False
    first.op, first.fields, first.bounds = "hardsigmoid", {"alpha": factor, "beta": 0.0}, UNBOUNDED
    return True


def merge_into_hardsigmoid(first: Layer, second: Layer) -> bool:
    """A scale or a shift, before a hard-sigmoid or a clamp to [0, 1]."""
    affine = get_scalar_affine(first)
    if not affine or not (second.op == "hardsigmoid" or is_unit_clamp(second)):
        return False
    alpha, beta = second.fields.get("alpha", 1), second.fields.get("beta", 0)
    first.op, first.name, first.weights = "hardsigmoid", second.name, None
    first.fields = {"alpha": alpha * affine[0], "beta": alpha * affine[1] + beta}
    return True


def is_unit_clamp(layer: Layer) -> bool:
    return layer.op == "clamp" and layer.bounds == (0, 1)


def scale_weights(weights: Constant, factors: Array) -> Constant:
    """Quantised weights keep their stored values where the factors allow it."""
    factors = factors.reshape(-1, 1, 1, 1)
    if (factors == 1).all():
        return weights
    if weights.scale is not None and (factors > 0).all():
        return replace(weights, scale=weights.scale * factors)
    return replace(weights, values=weights.to_real() * factors, scale=None, zero=None)


def merge_epilogue(first: Layer, second: Layer) -> bool:
    """Scales and shifts go into the weights and the bias, and then a clamp into the bounds."""
    affine, bounds = get_affine(second), second.bounds
    if second.op == "hardsigmoid":
        alpha, beta = (np.array([second.fields[key]], np.float32) for key in ("alpha", "beta"))
        affine, bounds = (alpha, beta), (0, 1)
    if affine:
        if not (first.op in CONVOLUTIONS and first.bounds == UNBOUNDED):
            return False
        assert first.weights
        assert first.bias
        first.weights = scale_weights(first.weights, affine[0])
        first.bias = Constant(first.bias.to_real() * affine[0] + affine[1])
    elif second.op != "clamp" or first.op not in CLAMPING_OPS:
        return False
    bounds = max(first.bounds[0], bounds[0]), min(first.bounds[1], bounds[1])
    if not bounds[0] < bounds[1]:
        return False
    first.bounds = bounds
    return True
