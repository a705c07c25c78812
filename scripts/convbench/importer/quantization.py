"""Chooses the type of a quantised model, and converts its scales and constants to that type."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from convbench.importer.graph import (
    CLAMPING_OPS,
    CONVOLUTIONS,
    COPYING_OPS,
    UNBOUNDED,
    Array,
    Bounds,
    Constant,
    Graph,
    Layer,
    Quantization,
    Tensor,
)

NON_NEGATIVE_OPS = ("exp", "sigmoid", "hardsigmoid", "softmax")


def propagate_scales(graph: Graph) -> None:
    """A layer that copies elements has one scale, which the model may give on either side."""
    readers = graph.get_readers()
    copying = [layer for layer in graph.layers if layer.op in (*COPYING_OPS, "concat")]
    for layer in copying:
        scales = {tensor.quantization for tensor in layer.inputs}
        if not layer.output.quantization and len(scales) == 1:
            layer.output.quantization = scales.pop()
    for layer in reversed(copying):
        for tensor in layer.inputs:
            if not tensor.quantization and set(readers[tensor]) == {layer}:
                tensor.quantization = layer.output.quantization


def get_implied_bounds(tensor: Tensor) -> Bounds:
    """Quantisers drop a ReLU or a ReLU6 whose bounds are those of the stored range."""
    quantization = tensor.quantization
    if not quantization or quantization.offset:
        return UNBOUNDED
    most = quantization.scale * (2**quantization.bits - 1)
    return (0, 6 if math.isclose(most, 6, rel_tol=1e-3) else math.inf)


def restore_activations(graph: Graph) -> None:
    """Makes implied bounds explicit, so that the network is also right in a float type."""
    layers = []
    for layer in graph.layers:
        layers.append(layer)
        bounds = get_implied_bounds(layer.output) if layer.op else UNBOUNDED
        if bounds == UNBOUNDED or layer.op in NON_NEGATIVE_OPS:
            continue
        if layer.op in CLAMPING_OPS:
            least, most = max(layer.bounds[0], bounds[0]), min(layer.bounds[1], bounds[1])
            layer.bounds = (least, most) if least < most else layer.bounds
        elif not graph.dtype and UNBOUNDED in map(get_implied_bounds, layer.inputs):
            unclamped = [Tensor(layer.output.shape)]
            layers.append(replace(layer, op="clamp", inputs=unclamped, fields={}, bounds=bounds))
            layer.outputs = unclamped
    graph.layers = layers


def get_channel_scales(weights: Constant | None) -> tuple[Array, Array] | None:
    """Returns the scale and the signed zero point per output channel, if `weights` has 8 bits."""
    if not weights or weights.scale is None or weights.zero is None:
        return None
    if weights.values.dtype not in (np.int8, np.uint8):
        return None
    scale, zero = weights.scale[:, :1, :1, :1], weights.zero[:, :1, :1, :1]
    is_uniform = (weights.scale == scale).all() and (weights.zero == zero).all()
    if not (is_uniform and (scale >= np.finfo(np.float32).tiny).all() and np.isfinite(scale).all()):
        return None
    return scale.ravel(), zero.ravel().astype(int) - 128 * (weights.values.dtype == np.uint8)


def get_integer_scales(layer: Layer) -> tuple[Array, Array] | None:
    """Returns `get_channel_scales` if `layer` is a convolution that the model runs on integers."""
    if layer.op in CONVOLUTIONS and layer.inputs[0].quantization:
        return get_channel_scales(layer.weights)
    return None


def select_dtype(graph: Graph) -> str:
    """Returns "" for a float network, with a note if the model has quantised activations."""
    scales = [
        tensor.quantization
        for layer in graph.layers
        for tensor in (*layer.inputs, *layer.outputs)
        if tensor.quantization
    ]
    if not scales:
        return ""
    weights = list(filter(None, map(get_integer_scales, graph.layers)))
    is_per_channel = any(np.ptp(scale) or np.ptp(zero) for scale, zero in weights)
    if bits := max(item.bits for item in scales) - 8:
        reason = f"activations of {bits + 8} bits"
    elif not weights and any(layer.op in CONVOLUTIONS for layer in graph.layers):
        reason = "no convolution with 8-bit inputs and weights"
    elif is_per_channel and any(zero.any() for _, zero in weights):
        reason = "per-channel weights with zero points"
    else:
        is_signed = Counter(item.is_signed for item in scales).most_common(1)[0][0]
        return ("s8" if is_signed else "u8") + ("-per-channel" if is_per_channel else "")
    graph.notes.append(f"It has {reason}, so its weights, inputs and outputs become float.")
    return ""


def quantize_operand(constant: Constant) -> tuple[Array, Quantization]:
    """Returns the int8 values of a constant operand. One in float gets a scale for its range."""
    channels = get_channel_scales(constant.rearrange(lambda array: array.reshape(1, 1, 1, -1)))
    if channels:
        quantization = Quantization(channels[0].item(), channels[1].item() + 128, 8, True)
        return convert_bytes(constant.values, is_signed=True), quantization
    values = np.nan_to_num(constant.to_real())
    least, most = min(0.0, float(values.min())), max(0.0, float(values.max()))
    scale = float(np.float32((most - least) / 255)) or 1.0
    quantization = Quantization(scale, round(-least / scale), 8, True)
    stored = np.rint(values / scale) + quantization.get_zero(True)
    return stored.clip(-128, 127).astype(np.int8), quantization


def convert_bytes(values: Array, *, is_signed: bool) -> Array:
    """Moves between int8 and uint8 by an offset of 128."""
    dtype = np.int8 if is_signed else np.uint8
    return values if values.dtype == dtype else (values.view(np.uint8) ^ 0x80).view(dtype)


def quantize_bias(bias: Constant, scale: Array) -> Array:
    """Keeps the model's integers if they have `scale`, as runtimes do."""
    if bias.scale is not None and not np.any(bias.zero) and np.allclose(bias.scale, scale, 1e-3, 0):
        return bias.values.astype(np.int32)
    limits = np.iinfo(np.int32)
    stored = np.rint(bias.to_real().astype(float) / scale).clip(limits.min, limits.max)
    return np.asarray(stored, np.int32)


def shorten_scale(scale: float) -> float:
    """Nine digits identify a float32."""
    return float(f"{scale:.9g}")


def convert_layer(layer: Layer, dtype: str) -> None:
    """Adds the scales to `layer.fields`, and replaces its constants by their stored form."""
    is_signed, fields = dtype.startswith("s8"), dict[str, Any]()
    operands = [tensor.quantization for tensor in layer.inputs]
    if (channels := get_integer_scales(layer)) and operands[0] and layer.weights and layer.bias:
        scales, zeros = channels
        has_signed_weights = is_signed or dtype.endswith("per-channel")
        stored = convert_bytes(layer.weights.values, is_signed=has_signed_weights)
        layer.weights = Constant(stored, layer.weights.name)
        layer.bias = Constant(quantize_bias(layer.bias, scales.astype(float) * operands[0].scale))
        listed = list(map(shorten_scale, scales))
        fields["weight_scale"] = listed if np.ptp(scales) else listed[0]
        fields["weight_zero"] = int(zeros[0]) + (0 if has_signed_weights else 128)
    elif layer.weights and layer.op not in CONVOLUTIONS:
        stored, quantization = quantize_operand(layer.weights)
        layer.weights = Constant(convert_bytes(stored, is_signed=is_signed), layer.weights.name)
        operands.append(quantization)
    else:
        dequantize_constants(layer)
    for side, items in (("input", operands), ("output", [layer.output.quantization])):
        if any(items):
            scale_list = [item and shorten_scale(item.scale) for item in items]
            zero_list = [item.get_zero(is_signed) if item else 0 for item in items]
            fields[f"{side}_scale"] = scale_list if len(items) > 1 else scale_list[0]
            fields[f"{side}_zero"] = zero_list if len(items) > 1 else zero_list[0]
    layer.fields |= fields


def dequantize_constants(layer: Layer) -> None:
    layer.weights = layer.weights and Constant(layer.weights.to_real(), layer.weights.name)
    layer.bias = layer.bias and Constant(layer.bias.to_real())


def apply_dtype(graph: Graph) -> None:
    """Afterwards every constant has the type that the weights file stores."""
    graph.dtype = select_dtype(graph)
    restore_activations(graph)
    if graph.missing_weights:
        return
    for layer in graph.layers:
        if graph.dtype and layer.op:
            convert_layer(layer, graph.dtype)
        else:
            dequantize_constants(layer)
