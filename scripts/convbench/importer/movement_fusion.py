"""Removes the layers that only move elements, where a neighbour can do their work."""

import math

import numpy as np

from convbench.importer import spatial
from convbench.importer.graph import (
    BINARY_OPS,
    Array,
    Graph,
    Layer,
    Padding,
    Shape,
    Tensor,
)

FLOAT16_MIN = -65504  # padding at or below this never wins a maximum


def merge_slices(graph: Graph) -> None:
    """Exporters write one slice per axis."""
    producers, keys, whole_axis = graph.get_producers(), ("begin", "end", "step"), (0, 0, 1)
    for layer in graph.layers:
        first = producers.get(layer.inputs[0]) if layer.op == "slice" else None
        if not first or first.op != "slice":
            continue
        if first.output.quantization != first.inputs[0].quantization:
            continue
        rows = (zip(*(item.fields[key] for key in keys), strict=True) for item in (first, layer))
        pairs = list(zip(*rows, strict=True))
        if all(whole_axis in pair for pair in pairs):
            merged = (new if old == whole_axis else old for old, new in pairs)
            layer.fields = dict(zip(keys, zip(*merged, strict=True), strict=True))
            layer.inputs = first.inputs


def get_dense_readers(readers: list[Layer | None]) -> list[Layer]:
    """Returns `readers` if all are convolutions of one group, and else nothing."""
    found = [item for item in readers if item and item.op == "conv" and item.fields["groups"] == 1]
    return found if len(found) == len(readers) else []


def permute_channels(layer: Layer, axis: int, order: Array) -> None:
    """Channel i of a convolution's output (axis 0) or input (axis 3) becomes its old order[i]."""
    assert layer.weights
    assert layer.bias
    layer.weights = layer.weights.rearrange(lambda array: array.take(order, axis))
    if axis == 0:
        layer.bias = layer.bias.rearrange(lambda array: array[order])


def find_space_to_depth(graph: Graph) -> None:
    """A concatenation of strided slices, as in YOLO's Focus. Their order goes into the weights."""
    producers, readers = graph.get_producers(), graph.get_readers()
    for layer in graph.layers:
        if layer.op != "concat" or layer.fields["axis"] != "c" or len(layer.inputs) != 4:
            continue
        slices = [producers[tensor] for tensor in layer.inputs if tensor in producers]
        if len(slices) < 4 or any(item.op != "slice" for item in slices):
            continue
        source = slices[0].inputs[0]
        n, h, w, c = slices[0].output.shape
        offsets = [2 * item.fields["begin"][1] + item.fields["begin"][2] for item in slices]
        if not (
            source.shape == (n, 2 * h, 2 * w, c)
            and all(item.inputs == [source] and item.output.shape.c == c for item in slices)
            and all(tuple(item.fields["step"]) == (1, 2, 2, 1) for item in slices)
            and sorted(offsets) == [0, 1, 2, 3]
            and layer.output.quantization in (None, source.quantization)
        ):
            continue
        if offsets != [0, 1, 2, 3]:
            if not (convolutions := get_dense_readers(readers[layer.output])):
                continue
            order = np.arange(4 * c).reshape(4, c)[np.argsort(offsets)].ravel()
            for conv in convolutions:
                permute_channels(conv, 3, order)
        layer.op, layer.inputs, layer.fields = "space-to-depth", [source], {"block": 2}


def fold_block_shuffles(graph: Graph) -> None:
    """PyTorch's pixel shuffle has another channel order, which a convolution's weights absorb."""
    producers, readers = graph.get_producers(), graph.get_readers()
    for layer in graph.layers:
        if layer.op != "shuffle" or not (producer := producers.get(layer.inputs[0])):
            continue
        order = np.arange(layer.output.shape.c).reshape(layer.fields["groups"], -1).T.ravel()
        users = readers[layer.output]
        if producer.op == "space-to-depth" and (convolutions := get_dense_readers(users)):
            for conv in convolutions:
                permute_channels(conv, 3, np.argsort(order))
                conv.inputs = layer.inputs
        elif (
            len(users) == len(readers[layer.inputs[0]]) == 1
            and (user := users[0])
            and user.op == "depth-to-space"
            and get_dense_readers([producer])
        ):
            permute_channels(producer, 0, order)
            user.inputs = layer.inputs


def restore_dilation(graph: Graph) -> None:
    """TensorFlow writes a dilated convolution between a space-to-batch and a batch-to-space."""
    producers, readers = graph.get_producers(), graph.get_readers()
    for last in graph.layers:
        conv = producers.get(last.inputs[0]) if last.op == "batch-to-space" else None
        first = producers.get(conv.inputs[0]) if conv and conv.op == "conv" else None
        if not (conv and first and first.op == "space-to-batch"):
            continue
        window = spatial.Window.from_layer(conv)
        padding = Padding(*map(int.__sub__, first.fields["pad"], last.fields["pad"]))
        if (
            first.fields["block"] == last.fields["block"]
            and window.stride == window.dilation == (1, 1)
            and not any(window.get_padding(first.output.shape[1:3]))
            and min(padding) >= 0
            and len(readers[conv.output]) == 1
        ):
            conv.fields |= {"pad": padding, "dilation": first.fields["block"]}
            conv.inputs, conv.outputs, last.outputs = first.inputs, last.outputs, conv.outputs
            assert conv.weights
            conv.macs = spatial.count_macs(conv, conv.weights)
    graph.remove_dead_layers()


def can_absorb_padding(layer: Layer, total: Padding, value: float, least: float) -> bool:
    """`total` includes the layer's own padding; no input is below `least`."""
    if layer.op == "conv":
        return value == 0
    if not spatial.is_padding_covered(total, layer.fields["k"]):
        return False
    if layer.op == "maxpool":
        return value <= max(least, FLOAT16_MIN)
    own = spatial.Window.from_layer(layer).get_padding(layer.inputs[0].shape[1:3])
    return value == 0 and (layer.fields.get("count_padding") or not any(own))


def fold_padding(graph: Graph) -> None:
    """Moves the constant padding of h and w into each convolution or pool that can take it."""
    producers = graph.get_producers()
    for layer in graph.layers:
        while layer.op in ("conv", "maxpool", "avgpool"):
            pad = producers.get(layer.inputs[0])
            if not pad or pad.op != "pad" or pad.fields["mode"] != "constant":
                break
            if pad.output.quantization != pad.inputs[0].quantization:
                break
            before, after = Shape(*pad.fields["before"]), Shape(*pad.fields["after"])
            own = spatial.Window.from_layer(layer).get_padding(pad.output.shape[1:3])
            total = Padding(*map(int.__add__, own, (before.h, after.w, after.h, before.w)))
            source = producers.get(pad.inputs[0])
            least = source.bounds[0] if source else -math.inf
            if any((before.n, before.c, after.n, after.c)) or not can_absorb_padding(
                layer, total, pad.fields["value"], least
            ):
                break
            layer.inputs, layer.fields["pad"] = pad.inputs, total
            if layer.op == "avgpool":
                layer.fields["count_padding"] = True


def get_broadcast_source(tensor: Tensor, producers: dict[Tensor, Layer]) -> Tensor:
    """Returns the single pixel that a resize repeats to give `tensor`, or else `tensor`."""
    layer = producers.get(tensor)
    if layer and layer.op == "resize-nearest" and layer.inputs[0].shape[1:3] == (1, 1):
        return layer.inputs[0]
    return tensor


def bypass_broadcasts(graph: Graph) -> None:
    """`x * gate.expand_as(x)` needs no expanded copy of the gate."""
    producers = graph.get_producers()
    for layer in graph.layers:
        if layer.op in BINARY_OPS and layer.inputs[0].shape == layer.output.shape:
            others = [get_broadcast_source(tensor, producers) for tensor in layer.inputs[1:]]
            layer.inputs = [layer.inputs[0], *others]


def absorb_input_moves(graph: Graph) -> None:
    """A transpose or a reshape of an input becomes part of how files map onto that input."""
    readers, absorbed = graph.get_readers(), set()
    for port in graph.inputs:
        while len(readers[port.tensor]) == 1 and (layer := readers[port.tensor][0]):
            if layer.op not in ("transpose", "reshape") or None in readers[layer.output]:
                break
            absorbed.add(layer)
            port.tensor = layer.output
            if layer.op == "reshape":
                break
            port.groups = tuple(port.groups[axis] for axis in layer.fields["axes"])
    graph.layers = [layer for layer in graph.layers if layer not in absorbed]
