"""Prints each speed target of the native backend on this x86 machine, beside what it reaches.

A figure is a ratio of times from one run on one thread: the fastest peer, in its faster type, over
native. The exit status is 1 if a target is missed. The figures mean something only in a build with
a current XNNPACK (-Dxnnpack), oneDNN (-Donednn) and ONNX Runtime (-Donnxruntime).
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

DIRECTORY = Path(__file__).parent
PEERS = ("xnnpack", "onednn", "onnxruntime")
FLOAT_TYPES = ("--dtype", "f16,f32")
INT8_TYPE = ("--dtype", "s8-per-channel")
MODEL_SUFFIXES = (".onnx", ".tflite")
Row = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    label: str
    ratio: float
    target: float
    detail: str = ""


@dataclass(frozen=True)
class Runner:
    executable: Path
    budget_scale: float
    models: list[Path]

    def execute(self, *arguments: str | Path) -> str:
        process = subprocess.run(
            [self.executable, *arguments], capture_output=True, text=True, check=False
        )
        if process.returncode:
            command = " ".join(map(str, arguments))
            sys.exit(f"`convbench {command}` has status {process.returncode}:\n{process.stderr}")
        return process.stdout

    @cached_property
    def peers(self) -> list[str]:
        listing = self.execute("list", "backends")
        return [name for name in PEERS if name in listing]

    def run_cases(
        self, budget_s: float, *options: str | Path, with_peers: bool = True
    ) -> list[Row]:
        backends = ",".join([*(self.peers if with_peers else []), "native"])
        budget = f"{budget_s * self.budget_scale:g}"
        report = self.execute("run", "--backend", backends, "--budget", budget, *options, "-o", "-")
        rows: list[Row] = json.loads(report)["benchmarks"]
        return rows


def group_rows(rows: list[Row], field: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return groups


def compute_lead(label: str, rows: list[Row], target: float) -> Figure:
    """Compares native, in f16 or int8, with the fastest peer that ran every layer of `rows`."""
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for row in rows:
        times[row["backend"], row["dtype"]].append(row["real_time"])
    layer_count = len(group_rows(rows, "layer"))
    totals = {key: sum(values) for key, values in times.items() if len(values) == layer_count}
    peers = [key for key in totals if key[0] != "native"]
    ours = [key for key in totals if key[0] == "native" and key[1] != "f32"]
    if not peers or not ours:
        sys.exit(f"{label.strip()}: native and a peer did not both run all {layer_count} layers")
    fastest = min(peers, key=totals.__getitem__)
    return Figure(label, totals[fastest] / totals[ours[0]], target, " ".join(fastest))


def compute_mean_lead(label: str, figures: list[Figure], target: float) -> Figure:
    ratios = [figure.ratio for figure in figures]
    detail = f"geometric mean of {len(ratios)}, from {min(ratios):.2f} to {max(ratios):.2f}"
    return Figure(label, statistics.geometric_mean(ratios), target, detail)


def measure_network(runner: Runner) -> Iterator[Figure]:
    rows = runner.run_cases(8, "--kind", "network", *FLOAT_TYPES)
    yield compute_lead("MobileNetV3-Large, whole", rows, 1.5)


def measure_resnet(runner: Runner) -> Iterator[Figure]:
    rows = runner.run_cases(10, "--model", DIRECTORY / "resnet-18.json", *FLOAT_TYPES)
    yield compute_lead("ResNet-18's convolutions", rows, 1.7)


def measure_dense_layers(runner: Runner) -> Iterator[Figure]:
    rows = runner.run_cases(8, "--model", DIRECTORY / "held-out-3x3.json", *FLOAT_TYPES)
    figures = [compute_lead(*layer, 1) for layer in group_rows(rows, "layer").items()]
    yield compute_mean_lead("Dense 3x3 at stride 1, not tuned on", figures, 1.8)


def measure_int8_network(runner: Runner) -> Iterator[Figure]:
    rows = runner.run_cases(5, "--kind", "network", *INT8_TYPE)
    yield compute_lead("MobileNetV3-Large in int8, whole", rows, 1.7)


def measure_model(runner: Runner, model: Path) -> Figure:
    with tempfile.TemporaryDirectory() as directory:
        network = Path(directory) / "network.json"
        runner.execute("import", model, "-o", network)
        is_float = json.loads(network.read_text()).get("dtype", "f32") in ("f16", "f32")
        types = FLOAT_TYPES if is_float else ()
        budget_s = 1.2 + min(model.stat().st_size / 8e6, 2)
        rows = runner.run_cases(budget_s, "--model", network, "--kind", "network", *types)
    return compute_lead(f"  {model.name}", rows, 1)


def measure_models(runner: Runner) -> Iterator[Figure]:
    figures = []
    for model in runner.models:
        figures.append(measure_model(runner, model))
        yield figures[-1]
    if figures:
        yield compute_mean_lead("Real models, whole", figures, 1.4)


def measure_classes(runner: Runner) -> Iterator[Figure]:
    for suffix, types, budget_s in ("", FLOAT_TYPES, 14), (" in int8", INT8_TYPE, 7):
        rows = runner.run_cases(budget_s, "--kind", "conv", *types)
        for name, class_rows in sorted(group_rows(rows, "class").items()):
            yield compute_lead(f"Class {name}{suffix}", class_rows, 1)


def measure_selection(runner: Runner) -> Iterator[Figure]:
    """The speed of the default kernel, relative to that of the fastest variant."""
    options = ("--model", DIRECTORY / "held-out.json", "--kernel", "fastest")
    rows = [row for row in runner.run_cases(15, *options, with_peers=False) if "fastest" in row]
    figures = [
        Figure("  the worst shape", 1 / (1 + row["fastest"]["loss"]), 0.95, row["layer"])
        for row in rows
    ]
    yield compute_mean_lead("Default kernel against the fastest", figures, 0.95)
    yield min(figures, key=lambda figure: figure.ratio)


PARTS: dict[str, Callable[[Runner], Iterator[Figure]]] = {
    "network": measure_network,
    "resnet-18": measure_resnet,
    "dense": measure_dense_layers,
    "int8": measure_int8_network,
    "models": measure_models,
    "classes": measure_classes,
    "selection": measure_selection,
}


def find_models(parser: argparse.ArgumentParser, directory: Path | None) -> list[Path]:
    if directory is None:
        return []
    models = sorted(path for path in directory.glob("*") if path.suffix in MODEL_SUFFIXES)
    if not models:
        parser.error(f"--models: {directory} has no .onnx or .tflite file")
    return models


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory")
    parser.add_argument("--models", type=Path, metavar="DIRECTORY", help="ONNX and TFLite files")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument(
        "--budget-scale", type=float, default=1, metavar="FACTOR", help="for the time of each run"
    )
    args = parser.parse_args()
    if "models" in (args.only or []) and not args.models:
        parser.error("--only models needs --models")
    models = find_models(parser, args.models)
    executable = args.build.resolve() / "convbench"
    if not executable.is_file():
        parser.error(f"{executable} does not exist")
    runner = Runner(executable, args.budget_scale, models)
    print("Peers:", ", ".join(runner.peers))
    any_missed = False
    for part in args.only or PARTS:
        for figure in PARTS[part](runner):
            is_missed = figure.ratio < figure.target
            any_missed |= is_missed
            verdict = "MISSED" if is_missed else "met"
            line = f"{figure.label:44} {figure.ratio:5.2f}x  target {figure.target:.2f}x"
            print(f"{line}  {verdict:6}  {figure.detail}", flush=True)
    return int(any_missed)


if __name__ == "__main__":
    sys.exit(main())
