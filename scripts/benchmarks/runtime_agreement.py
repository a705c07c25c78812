"""Does `reference` give the outputs of ONNX Runtime and LiteRT?

Each model is imported, and verified on one seeded input against its runtime's outputs. A quantised
model is also compared operator by operator, on the runtime's own intermediate tensors; for those
LiteRT runs its reference kernels.
The status is 1 if a model is partial, a float model is more than 1e-4 away in relative L2, or a
quantised operator is more than one step away. It needs the packages onnxruntime and ai-edge-litert.
"""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from convbench.errors import CommandError
from convbench.importer import pipeline
from convbench.importer.network import Network
from convbench.importer.sizes import Sizes

FLOAT_TOLERANCE = 1e-4
OPERATOR_NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items()}
ONNX_TYPES = {
    "tensor(float)": "f4",
    "tensor(float16)": "f2",
    "tensor(uint8)": "u1",
    "tensor(int8)": "i1",
}
Arrays = dict[str, Any]


class Part(NamedTuple):
    """A model of one operator, with the runtime's tensors."""

    kind: str
    content: bytes
    inputs: Arrays
    outputs: list[Any]


class Verifier:
    def __init__(self, executable: Path, directory: Path) -> None:
        self.executable, self.directory = executable, directory

    def import_model(self, path: Path) -> Network:
        network = pipeline.convert_model(path, path.suffix[1:], Sizes(), path.stem)
        pipeline.write_network(network, self.directory / "network.json")
        return network

    def measure_error(
        self, network: Network, inputs: Arrays, outputs: list[Any]
    ) -> dict[str, float]:
        """Returns the worst output's distance from `outputs`, for the last imported `network`."""
        report = self.directory / "report.json"
        report.unlink(missing_ok=True)
        command = [self.executable, "verify", "--model", self.directory / "network.json"]
        command += ["--kind", "network", "--backend", "reference", "-o", report]
        command += ["--dtype", network.graph.dtype or "f32"]
        files = [("input", inputs[port.name]) for port in network.inputs]
        for index, (option, array) in enumerate(files + [("expected", item) for item in outputs]):
            np.save(self.directory / f"{index}.npy", array)
            command += [f"--{option}", self.directory / f"{index}.npy"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise CommandError((result.stdout + result.stderr).strip())
        return json.loads(report.read_text())["benchmarks"][0]["error"]


def create_input(shape: Any, dtype: Any) -> Any:
    random = np.random.default_rng(0)
    sizes = [size if isinstance(size, int) else 1 for size in shape]
    if np.dtype(dtype).kind == "f":
        return random.uniform(-1, 1, sizes).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, sizes, dtype)


def run_onnxruntime(model: onnx.ModelProto) -> tuple[Arrays, Arrays]:
    """Returns the inputs and the outputs, by name."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    # On x86 without VNNI, the default int8 kernels saturate their 16-bit partial sums.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = {
        item.name: create_input(item.shape, ONNX_TYPES[item.type]) for item in session.get_inputs()
    }
    names = [item.name for item in session.get_outputs()]
    return inputs, dict(zip(names, session.run(None, inputs), strict=True))


def split_onnx_model(model: onnx.ModelProto) -> Iterator[Part]:
    """Yields, for each 8-bit activation, the nodes that compute it from earlier ones."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    producers = {name: index for index, node in enumerate(graph.node) for name in node.output}
    names = [
        node.output[0]
        for node in graph.node
        if node.op_type.startswith("Q") and node.input[0] not in constants
    ]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    inputs, outputs = run_onnxruntime(model)
    arrays = inputs | {name: outputs[name] for name in names}
    for name in names:
        indices, sources, pending = set(), {}, [producers[name]]
        while pending:
            indices.add(index := pending.pop())
            for source in graph.node[index].input:
                if source in arrays:
                    sources[source] = arrays[source]
                elif source in producers and producers[source] not in indices:
                    pending.append(producers[source])
        nodes = [graph.node[index] for index in sorted(indices)]
        ports = [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for key, a in (*sources.items(), (name, arrays[name]))
        ]
        used = {source for node in nodes for source in node.input} & constants.keys()
        body = helper.make_graph(nodes, name, ports[:-1], ports[-1:], [constants[i] for i in used])
        content = helper.make_model(body, opset_imports=model.opset_import).SerializeToString()
        kinds = [
            node.op_type
            for node in nodes
            if node.op_type not in ("QuantizeLinear", "DequantizeLinear")
        ]
        yield Part((kinds or ["QuantizeLinear"])[-1], content, sources, [arrays[name]])


def serialize_tflite(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def get_tensor_name(model: Any, index: int) -> str:
    return model.subgraphs[0].tensors[index].name.decode().split(";")[0] or str(index)


def dequantize_weights(model: Any) -> bool:
    """For int8 weights in a float model. LiteRT would quantise each input of theirs at run time."""
    graph, is_changed = model.subgraphs[0], False
    for operator in graph.operators:
        source, *others = (graph.tensors[index] for index in operator.inputs[:2])
        for weights in others if source.type == schema.TensorType.FLOAT32 else ():
            if weights.type == schema.TensorType.INT8:
                buffer, parameters = model.buffers[weights.buffer], weights.quantization
                dims = [1] * len(weights.shape)
                dims[parameters.quantizedDimension] = -1
                stored = buffer.data.view(np.int8).reshape(weights.shape)
                buffer.data = (stored * parameters.scale.reshape(dims)).ravel().view(np.uint8)
                weights.type, weights.quantization = schema.TensorType.FLOAT32, None
                is_changed = True
    return is_changed


def run_litert(model: Any, *, is_quantized: bool) -> tuple[Any, Arrays, list[Any]]:
    """Returns the interpreter too, which keeps every tensor if `is_quantized`."""
    resolver = OpResolverType.BUILTIN_REF if is_quantized else OpResolverType.AUTO
    interpreter = Interpreter(
        model_content=serialize_tflite(model),
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=is_quantized,
    )
    interpreter.allocate_tensors()
    inputs = {}
    for item in interpreter.get_input_details():
        array = create_input(item["shape"].tolist(), item["dtype"])
        inputs[get_tensor_name(model, item["index"])] = array
        interpreter.set_tensor(item["index"], array)
    interpreter.invoke()
    return interpreter, inputs, [interpreter.get_tensor(i) for i in model.subgraphs[0].outputs]


def extract_operator(model: Any, operator: Any) -> Any:
    """Returns a model of `operator` alone."""
    graph, part = model.subgraphs[0], copy.copy(operator)
    indices = list(dict.fromkeys(i for i in (*operator.inputs, *operator.outputs) if i >= 0))
    tensors = [copy.copy(graph.tensors[index]) for index in indices]
    buffers = [schema.BufferT(), *(model.buffers[tensor.buffer] for tensor in tensors)]
    for position, (index, tensor) in enumerate(zip(indices, tensors, strict=True), 1):
        tensor.name, tensor.buffer = str(index), position
    part.inputs = [indices.index(index) if index >= 0 else -1 for index in operator.inputs]
    part.outputs = [indices.index(index) for index in operator.outputs]
    is_varying = [buffer.data is None or not len(buffer.data) for buffer in buffers[1:]]
    inputs = [index for index in dict.fromkeys(part.inputs) if index >= 0 and is_varying[index]]
    subgraph = schema.SubGraphT(tensors, inputs, part.outputs, [part])
    return schema.ModelT(model.version, model.operatorCodes, [subgraph], buffers=buffers)


def split_tflite_model(model: Any, interpreter: Any) -> Iterator[Part]:
    for operator in model.subgraphs[0].operators:
        part, code = extract_operator(model, operator), model.operatorCodes[operator.opcodeIndex]
        names = [part.subgraphs[0].tensors[index].name for index in part.subgraphs[0].inputs]
        inputs = {name: interpreter.get_tensor(int(name)) for name in names}
        outputs = [interpreter.get_tensor(index) for index in operator.outputs]
        kind = OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
        if inputs:
            yield Part(kind, serialize_tflite(part), inputs, outputs)


def compare_parts(verifier: Verifier, parts: Iterator[Part], suffix: str) -> dict[str, float]:
    """Returns the greatest distance in steps, by type of operator."""
    steps: dict[str, float] = defaultdict(float)
    path = verifier.directory / f"operator{suffix}"
    for part in parts:
        path.write_bytes(part.content)
        network = verifier.import_model(path)
        if network.graph.dtype and network.is_whole:
            error = verifier.measure_error(network, part.inputs, part.outputs)
            steps[part.kind] = max(steps[part.kind], round(error["max_abs"], 2))
    return steps


def cut_tflite_model(model: Any, output_names: list[str]) -> None:
    """Keeps only the operators that the tensors with `output_names` depend on."""
    graph = model.subgraphs[0]
    indices = {get_tensor_name(model, i): i for item in graph.operators for i in item.outputs}
    graph.outputs = [indices[name] for name in output_names]
    live_tensors, live_operators = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if not live_tensors.isdisjoint(operator.outputs):
            live_tensors.update(operator.inputs)
            live_operators.append(operator)
    graph.operators = live_operators[::-1]


def compare_model(verifier: Verifier, path: Path) -> tuple[bool, str]:
    """Returns whether the model at `path` agrees with its runtime, and the distances."""
    network = verifier.import_model(path)
    if not network.is_whole:
        return False, "partial: " + ", ".join(part.type for part in network.left_out)
    dtype, output_names = network.graph.dtype, [port.name for port in network.graph.outputs]
    note = " (without its post-processing)" if network.left_out else ""
    if path.suffix == ".onnx":
        model = onnx.load(path)
        if network.left_out:
            del model.graph.output[:]
            model.graph.output.extend(map(helper.make_empty_tensor_value_info, output_names))
        inputs, named_outputs = run_onnxruntime(model)
        outputs, parts = list(named_outputs.values()), split_onnx_model(model)
    else:
        model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        if network.left_out:
            cut_tflite_model(model, output_names)
        if not dtype and dequantize_weights(model):
            note += " (LiteRT on dequantised weights)"
        interpreter, inputs, outputs = run_litert(model, is_quantized=bool(dtype))
        parts = split_tflite_model(model, interpreter)
    error = verifier.measure_error(network, inputs, outputs)
    text = f"{dtype or 'f32'}, relative L2 {error['relative_l2']:.1e}{note}"
    if not dtype:
        return error["relative_l2"] <= FLOAT_TOLERANCE, text
    steps = compare_parts(verifier, parts, path.suffix)
    listed = ", ".join(f"{kind} {count:g}" for kind, count in steps.items())
    text += f"; steps end to end {error['max_abs']:.0f}, by operator: {listed}"
    return max(steps.values()) <= 1, text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path, help="as in build/convbench")
    parser.add_argument("paths", type=Path, nargs="+", help="models, or directories of them")
    args = parser.parse_args()
    paths = [item for path in args.paths for item in (sorted(path.glob("*")) or [path])]
    models = [path for path in paths if path.suffix in (".onnx", ".tflite")]
    failure_count = 0
    with tempfile.TemporaryDirectory() as directory:
        verifier = Verifier(args.executable.absolute(), Path(directory))
        for path in models:
            try:
                agrees, text = compare_model(verifier, path)
            except (CommandError, RuntimeError, ValueError) as error:
                agrees, text = False, str(error)
            failure_count += not agrees
            print(f"{'ok    ' if agrees else 'FAILED'} {path.name}: {text}", flush=True)
    print(f"{len(models) - failure_count} of {len(models)} models agree")
    return int(failure_count > 0 or not models)


if __name__ == "__main__":
    sys.exit(main())
