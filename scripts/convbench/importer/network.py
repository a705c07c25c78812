"""Sorts a fused graph into the layers of a network file, and what is left out."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from convbench.display import printable, some
from convbench.errors import CommandError
from convbench.importer.graph import (
    CONVOLUTIONS,
    MAX_INPUTS,
    MAX_OUTPUTS,
    NETWORK_OPS,
    Array,
    Dims,
    Graph,
    Layer,
    Port,
    Tensor,
)
from convbench.importer.postprocessing import cut_postprocessing

FORMAT_VERSION = 2
RESERVED = re.compile(r"(@input[2-8]?|network|total)$|total:")
NAME_BYTES = 1000
# Suffixes that exporters and quantisers give the weights of a module.
WEIGHT_SUFFIX = re.compile(r"(\.weight|/(depthwise_)?(kernel|weights)|/Kernel)?(_quantized)?$")
# Format version 1 had only these. They choose their names first, which keeps baselines valid.
VERSION_1_OPS = ("conv", "hardswish", "pool", "multiply", "add")


@dataclass
class LeftOut:
    type: str
    reason: str
    names: list[str] = field(default_factory=list)
    macs: int = 0
    uncounted: bool = False  # some of them have more, of an unknown number

    def to_json(self) -> dict[str, Any]:
        reason = {"reason": self.reason} if self.reason else {}
        macs = None if self.uncounted else self.macs
        return {
            "type": self.type,
            "count": len(self.names),
            "macs": macs,
            **reason,
            "names": self.names,
        }


@dataclass
class Network:
    name: str
    graph: Graph
    layers: list[Layer]  # with unique names
    inputs: list[Port]  # without those that no layer reads
    left_out: list[LeftOut]

    @property
    def exceeds_port_limits(self) -> bool:
        return len(self.inputs) > MAX_INPUTS or len(self.graph.outputs) > MAX_OUTPUTS

    @property
    def is_whole(self) -> bool:
        """Whether the layers form one graph. The model's post-processing may be left out."""
        return len(self.layers) == len(self.graph.layers) and not self.exceeds_port_limits

    def get_weights(self) -> dict[str, Array]:
        """Returns the tensors of the weights file, by name."""
        return {
            f"{layer.name}.{role}": constant.values
            for layer in self.layers
            for role, constant in (("weight", layer.weights), ("bias", layer.bias))
            if constant and not self.graph.missing_weights
        }

    def get_lists(self, *, has_weights: bool) -> dict[str, list[dict[str, Any]]]:
        layers = [describe_layer(layer, self.is_whole) for layer in self.layers]
        for index, layer in enumerate(self.layers):
            # The model's scales do not fit seeded weights, and a layer alone needs all or none.
            is_complete = all(item.quantization for item in (*layer.inputs, layer.output))
            is_complete &= layer.op not in CONVOLUTIONS or "weight_scale" in layer.fields
            if not (has_weights and (self.is_whole or is_complete)):
                layers[index] = remove_scales(layers[index])
        lists = {"layers": layers, "left_out": [part.to_json() for part in self.left_out]}
        if not self.is_whole:
            return lists
        names: dict[Tensor, str] = {
            port.tensor: f"@input{index + 1 if index else ''}"
            for index, port in enumerate(self.inputs)
        }
        previous = self.inputs[0].tensor
        for layer, description in zip(self.layers, layers, strict=True):
            if layer.inputs != [previous]:
                description["from"] = [names[tensor] for tensor in layer.inputs]
            names[layer.output], previous = layer.name, layer.output
        return {
            "inputs": [describe_port(port, shape=port.tensor.shape) for port in self.inputs],
            "outputs": [
                describe_port(port, layer=names[port.tensor]) for port in self.graph.outputs
            ],
            **lists,
        }

    def format_text(self, weights_name: str = "") -> str:
        """One line for each layer, so that it reads as a table."""
        head = {"format_version": FORMAT_VERSION, "name": self.name, "whole": self.is_whole}
        optional = {"weights": weights_name, "dtype": self.graph.dtype}
        head |= {key: value for key, value in optional.items() if value}
        lines = [f' "{key}": {json.dumps(value)}' for key, value in head.items()]
        has_weights = bool(weights_name) or not any(layer.weights for layer in self.layers)
        for key, items in self.get_lists(has_weights=has_weights).items():
            if items:
                rows = ",\n".join(f"  {json.dumps(item, allow_nan=False)}" for item in items)
                lines.append(f' "{key}": [\n{rows}\n ]')
        return "{\n" + ",\n".join(lines) + "\n}\n"


def sanitize_name(name: str) -> str:
    return printable(name).encode()[:NAME_BYTES].decode(errors="ignore") or "unnamed"


def assign_unique_names(layers: list[Layer]) -> None:
    def get_priority(layer: Layer) -> bool:
        return layer.op not in VERSION_1_OPS or bool(layer.weights and not layer.bias)

    uses: Counter[str] = Counter()
    for layer in sorted(layers, key=get_priority):
        name = stem = sanitize_name(f"_{layer.name}" if RESERVED.match(layer.name) else layer.name)
        while name in uses:
            uses[stem] += 1
            name = f"{stem}.{uses[stem]}"
        uses[name] = 1
        layer.name = name


def describe_port(port: Port, **fields: Any) -> dict[str, Any]:
    """A scalar counts as a vector of one element."""
    mapping = {"model_shape": port.dims or (1,), "axes": port.axes or (0,)}
    return {"name": sanitize_name(port.name), **fields, **mapping}


def get_reshape_target(layer: Layer) -> Dims:
    """Uses 0 and -1, so that the layer adapts to another batch size or resolution."""
    source, target = layer.inputs[0].shape, layer.output.shape
    sizes = [0 if new == old else new for new, old in zip(target[:3], source, strict=False)]
    sizes.append(target.c)
    inferred = next((axis for axis in (0, 1, 2) if sizes[axis] > 1), 0 if sizes[0] else 3)
    sizes[inferred] = -1
    return tuple(sizes)


def describe_layer(layer: Layer, is_whole: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": layer.name, "op": layer.op, "in": layer.inputs[0].shape}
    if not is_whole:
        others = enumerate(layer.inputs[1:], 2)
        fields |= {f"in{number}": tensor.shape for number, tensor in others}
    if layer.op == "reshape":
        fields["shape"] = get_reshape_target(layer)
    if layer.weights and layer.op not in CONVOLUTIONS:
        fields["constant"] = layer.weights.dims
    bounds = zip(("min", "max"), layer.bounds, strict=True)
    fields |= layer.fields | {key: bound for key, bound in bounds if math.isfinite(bound)}
    if layer.weights and (label := WEIGHT_SUFFIX.sub("", layer.weights.name, 1)):
        fields["label"] = sanitize_name(label)
    return fields


def remove_scales(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if not key.endswith(("_scale", "_zero"))}


def split_layers(graph: Graph) -> tuple[list[Layer], list[LeftOut]]:
    kept: list[Layer] = []
    left_out: dict[tuple[str, str], LeftOut] = {}
    for layer in (*graph.layers, *graph.postprocessing):
        if layer.op in NETWORK_OPS:
            kept.append(layer)
            continue
        reason = printable(layer.reason)
        empty = LeftOut(sanitize_name(layer.source_type), reason)
        part = left_out.setdefault((layer.source_type, reason), empty)
        part.names.append(sanitize_name(layer.name))
        part.macs += layer.macs or 0
        part.uncounted |= layer.macs is None
    return kept, sorted(left_out.values(), key=lambda part: (-part.macs, -len(part.names)))


def assemble_network(graph: Graph, name: str) -> Network:
    for layer in graph.layers:
        for key, value in layer.fields.items():
            if isinstance(value, float) and not math.isfinite(value):
                layer.leave_out(f"its {key} is {value}")
    cut_postprocessing(graph)
    layers, left_out = split_layers(graph)
    if not layers or (left_out and not any(layer.op in CONVOLUTIONS for layer in layers)):
        parts = [part.type + (f" ({part.reason})" if part.reason else "") for part in left_out]
        only = f", only {some(parts, 6)}" if parts else ""
        raise CommandError(f"it has no convolution that can be imported{only}")
    assign_unique_names(layers)
    readers = graph.get_readers()
    inputs = [port for port in graph.inputs if readers[port.tensor]]
    return Network(sanitize_name(name), graph, layers, inputs, left_out)
