"""Does convbench's whole-network time agree with the library's own on the original model file?

An ONNX model compares the backend `onnxruntime` with ONNX Runtime's Python package. A TFLite model
compares `xnnpack` with LiteRT, so build with a current XNNPACK. The two sides alternate on one
core, with one thread. The status is 1 if a model is outside its tolerance.

Needs the Python packages onnx and onnxruntime, or ai-edge-litert.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Inference = Callable[[], object]


def make_input(shape: list[int], dtype: type) -> np.ndarray:
    generator = np.random.default_rng(1)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return generator.uniform(-1, 1, shape).astype(dtype)


def load_onnxruntime(model: Path) -> Inference:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Without this, int8 sums saturate on x86 without VNNI. convbench times only correct results.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {}
    for port in session.get_inputs():
        element_type = onnx.TensorProto.DataType.Value(port.type[len("tensor(") : -1].upper())
        shape = [size if isinstance(size, int) else 1 for size in port.shape]
        inputs[port.name] = make_input(shape, onnx.helper.tensor_dtype_to_np_dtype(element_type))
    return lambda: session.run(None, inputs)


def load_litert(model: Path) -> Inference:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], make_input(port["shape"], port["dtype"]))
    return interpreter.invoke


# By file suffix: the backend, the library's loader, and the tolerance.
RUNTIMES = {
    ".onnx": ("onnxruntime", load_onnxruntime, 0.10),
    ".tflite": ("xnnpack", load_litert, 0.15),
}


def time_library_ns(infer: Inference, budget_s: float) -> float:
    durations_ns = []
    deadline = time.monotonic() + budget_s
    while len(durations_ns) < 5 or time.monotonic() < deadline:
        start_ns = time.perf_counter_ns()
        infer()
        durations_ns.append(time.perf_counter_ns() - start_ns)
    return statistics.median(durations_ns[1:])


def run_convbench(build: Path, *arguments: object) -> str:
    command = [build / "convbench", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare_model(model: Path, args: argparse.Namespace, cpu: int, network: Path) -> bool:
    """Prints one line, and returns whether the two times agree."""
    backend, load_library, tolerance = RUNTIMES[model.suffix]
    run_convbench(args.build, "import", model, "-o", network)
    dtype = json.loads(network.read_text()).get("dtype", "f32")
    options = ["--model", network, "--kind", "network", "--backend", backend, "--dtype", dtype]
    options += ["--cpu", cpu, "--budget", args.budget, "-o", "-"]
    infer = load_library(model)

    # Each of our times lies between two of the library's, which cancels a steady drift.
    library_ns, our_ns = [time_library_ns(infer, args.budget)], []
    for _ in range(args.rounds):
        (row,) = json.loads(run_convbench(args.build, "run", *options))["benchmarks"]
        our_ns.append(row["real_time"])
        library_ns.append(time_library_ns(infer, args.budget))
    ratios = [ours / statistics.mean(library_ns[i : i + 2]) for i, ours in enumerate(our_ns)]
    change = statistics.median(ratios) - 1
    print(
        f"{model.name} ({dtype}): {backend} {statistics.median(our_ns) / 1e3:.0f} us, "
        f"library {statistics.median(library_ns) / 1e3:.0f} us, {change:+.1%} "
        f"(rounds {min(ratios) - 1:+.1%} to {max(ratios) - 1:+.1%}; tolerance {tolerance:.0%})",
        flush=True,
    )
    return abs(change) <= tolerance


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with the backends")
    parser.add_argument("models", type=Path, nargs="+", help=".onnx and .tflite files")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each turn")
    args = parser.parse_args()
    for model in args.models:
        if model.suffix not in RUNTIMES:
            parser.error(f"{model} is neither .onnx nor .tflite")

    cpu = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cpu})
    with tempfile.TemporaryDirectory() as directory:
        network = Path(directory) / "network.json"
        agreements = [compare_model(model, args, cpu, network) for model in args.models]
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
