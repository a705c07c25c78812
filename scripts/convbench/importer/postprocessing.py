"""Ends a graph before an unsupported tail, such as an arg-max or a non-maximum suppression."""

import re

from convbench.importer.graph import (
    CONVOLUTIONS,
    MAX_INPUTS,
    MAX_OUTPUTS,
    NETWORK_OPS,
    Graph,
    Layer,
    Port,
    Tensor,
)

# Custom operators have an unknown number of MACs, but these types only decode a model's outputs.
DECODER_TYPES = re.compile(r"post_?process|decoder|nms", re.IGNORECASE)
DEPENDENT_REASON = "its input is left out"


def find_tail(graph: Graph) -> set[Layer]:
    """Returns the unsupported layers and all that depend on them."""
    tail: set[Layer] = set()
    tensors: set[Tensor] = set()
    for layer in graph.layers:
        if layer.op not in NETWORK_OPS or not tensors.isdisjoint(layer.inputs):
            tail.add(layer)
            tensors.update(layer.outputs)
    return tail


def has_macs(layer: Layer) -> bool:
    if layer.macs is None:
        return not DECODER_TYPES.search(layer.source_type)
    return layer.macs > 0 or layer.op in CONVOLUTIONS


def get_port(graph: Graph, layer: Layer) -> Port:
    """Uses the model's name and axes for the output of `layer`, if the model has that tensor."""
    tensor = layer.output
    return graph.model_tensors.get(tensor) or Port(
        layer.name, tensor, tuple(tensor.shape), ((0, 1, 2, 3),)
    )


def cut_postprocessing(graph: Graph) -> None:
    """If the tail has no MACs, moves it to `graph.postprocessing`; its inputs become outputs."""
    tail = find_tail(graph)
    body = [layer for layer in graph.layers if layer not in tail]
    if not tail or any(map(has_macs, tail)) or not any(map(has_macs, body)):
        return
    computed = {layer.output for layer in body}
    outputs = [port for port in graph.outputs if port.tensor in computed]
    boundary = {tensor for layer in tail for tensor in layer.inputs}
    boundary -= {port.tensor for port in outputs}
    outputs += [get_port(graph, layer) for layer in body if layer.output in boundary]
    if len(outputs) > MAX_OUTPUTS or len(graph.inputs) > MAX_INPUTS:
        return
    graph.postprocessing = [layer for layer in graph.layers if layer in tail]
    graph.layers, graph.outputs = body, outputs
    for layer in graph.postprocessing:
        if layer.op in NETWORK_OPS:
            layer.leave_out(DEPENDENT_REASON)
