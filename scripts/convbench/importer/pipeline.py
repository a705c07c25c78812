"""The steps from a model to its network file and its weights file."""

import struct
from pathlib import Path

import numpy as np

from convbench import files
from convbench.display import printable
from convbench.errors import CommandError
from convbench.importer import fusion, movement_fusion, quantization, summary, weights_file
from convbench.importer.graph import UnsupportedError
from convbench.importer.network import Network, assemble_network
from convbench.importer.sizes import Sizes, set_batch

# Neither format is validated on opening: a fault shows where a value is first used.
MALFORMED_MODEL_ERRORS = (
    *(ArithmeticError, AttributeError, LookupError, RuntimeError, StopIteration, TypeError),
    *(UnsupportedError, ValueError, struct.error),
)
MALFORMED_MODEL_MESSAGES = {
    "onnx": "it is not a valid ONNX model",
    "tflite": "it is a TFLite file, but damaged or cut short",
}


def convert_model(path: Path, model_format: str, sizes: Sizes, name: str) -> Network:
    """`model_format` is "onnx" or "tflite"; only its library need be installed."""
    if model_format == "onnx":
        from convbench.importer.onnx_reader import read_graph
    else:
        from convbench.importer.tflite_reader import read_graph
    try:
        with np.errstate(all="ignore"):
            graph = read_graph(path, sizes)
            graph.remove_dead_layers()
            quantization.propagate_scales(graph)
            fusion.fuse_layers(graph)
            movement_fusion.absorb_input_moves(graph)
            quantization.apply_dtype(graph)
            if sizes.batch:
                set_batch(graph, sizes.batch)
            return assemble_network(graph, name)
    except MALFORMED_MODEL_ERRORS as error:
        cause = printable(f"{type(error).__name__}: {error}")
        raise CommandError(f"{MALFORMED_MODEL_MESSAGES[model_format]} ({cause})") from error


def write_network(network: Network, path: Path) -> str:
    """Replaces neither file until both are written. Returns the summary for the user."""
    tensors, lines = network.get_weights(), [summary.describe_network(network)]
    is_stream = path == files.STDOUT or (path.exists() and not path.is_file())
    if tensors and not is_stream:
        weights_path = weights_file.get_weights_path(path)
        weights_file.refuse_foreign_file(weights_path)
        with files.replacing(path) as temporary_path:
            temporary_path.write_text(network.format_text(weights_path.name), encoding="utf-8")
            with files.replacing(weights_path) as temporary_weights_path:
                weights_file.write_tensors(temporary_weights_path, tensors)
        return lines[0]
    if tensors:
        lines.append("The weights are not kept, so it runs on seeded data; -o FILE keeps them.")
    elif cause := network.graph.missing_weights:
        lines.append(f"It has no weights, and runs on seeded data: {printable(cause)}.")
    files.write_text(path, network.format_text())
    return "\n".join(lines)
