"""Time and peak memory of every command, from start to exit, on a usual input and on a large one.

Prints a Markdown table. The memory is that of the largest process. Run it with the Python of the
tests' virtual environment, which has onnx.
"""

import argparse
import functools
import json
import random
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

ROOT = Path(__file__).resolve().parents[2]


class Row(NamedTuple):
    """Each input is a label and further arguments. `Inputs` creates the files that they name."""

    command: str
    usual: tuple[str, str] = ("", "")
    large: tuple[str, str] | None = None
    arguments: str = ""


LAYER = ("one layer", "--conv in=1x56x56x24,out=72,k=3")
LARGE_LAYER = ("10× the pixels", "--conv in=1x177x177x24,out=72,k=3")
NETWORK = ("64 layers", "")
LARGE_BATCH = ("10 images", "--batch 10")
LONG_NETWORK = ("640 layers", "--model layers-640.json")
OUTPUT = "-o out.json"
BUILD = 'cc $(cat flags) -march=native -shared -fPIC -I"$CONVBENCH_INCLUDE" *.c -o mine.so'
PLUGIN = f"--build '{BUILD}' --plugin mine.so"

ROWS = [
    Row("--help"),
    Row("info"),
    Row("list layers", NETWORK, LONG_NETWORK),
    Row("describe", NETWORK, LONG_NETWORK),
    Row("verify", LAYER, LARGE_LAYER),
    Row("verify", NETWORK, LARGE_BATCH),
    Row(
        "verify",
        ("`--input` of 4 images", "--input images-4.npy"),
        ("40", "--input images-40.npy"),
        "--kind network --backend native",
    ),
    Row("run", LAYER, LARGE_LAYER, OUTPUT),
    Row("run", NETWORK, LONG_NETWORK, OUTPUT),
    Row(
        "run",
        ("`--sweep` of 4 points", "--sweep out=8:32:8"),
        ("40", "--sweep out=8:320:8"),
        f"--conv in=1x28x28x64,out=64 {OUTPUT}",
    ),
    Row(
        "run --kernel fastest",
        ("one layer", "--filter b04.expand"),
        ("14 layers", "--filter b...expand"),
        OUTPUT,
    ),
    Row("run --rate 30 --budget 1", ("the network", ""), LARGE_BATCH, OUTPUT),
    Row("ab", LAYER, LARGE_LAYER, OUTPUT),
    Row("ab --budget 5", NETWORK, LARGE_BATCH, OUTPUT),
    Row("profile --iterations 100", LAYER, LARGE_LAYER),
    Row("annotate", LAYER, LARGE_LAYER),
    Row(
        "gate",
        (
            "3 layers, `--budget 2`",
            "HEAD~1 HEAD --out gate-3 -- --budget 2 --filter b0[2-4].expand",
        ),
        ("30", "HEAD~1 HEAD --out gate-30 -- --budget 2 --kind pointwise"),
        PLUGIN,
    ),
    Row(
        "bisect",
        ("6 commits", "HEAD~6 HEAD --out bisect-6 -- --filter b04.expand"),
        ("64", "HEAD~64 HEAD --out bisect-64 -- --filter b04.expand"),
        PLUGIN,
    ),
    Row("compare", ("130 pairs", "paired-130.json"), ("10,000", "paired-10000.json")),
    Row(
        "compare",
        ("two runs", "run-195.json run-195.json"),
        ("10,000 cases", "run-10000.json run-10000.json"),
    ),
    Row("report", ("195 cases", "run-195.json"), ("10,000", "run-10000.json"), "-o out.html"),
    Row("report", ("36 reports", "history-36"), ("365", "history-365"), "-o out.html"),
    Row("import", ("10 MB", "chain-10.onnx"), ("100 MB", "chain-100.onnx"), OUTPUT),
    Row("cycles --core neoverse-n1", LAYER, LARGE_LAYER, OUTPUT),
    Row("bundle", ("already built", ""), arguments="-o out.tar.gz"),
]


def repeat_network(network: dict[str, Any], times: int) -> dict[str, Any]:
    layers = [
        {
            **{key: value for key, value in layer.items() if key != "from"},
            "name": f"{i}.{layer['name']}",
        }
        for i in range(times)
        for layer in network["layers"]
    ]
    return {**network, "whole": False, "layers": layers}


def enlarge_report(report: dict[str, Any], count: int) -> dict[str, Any]:
    """Repeats the layers under new names."""
    layers = [row for row in report["benchmarks"] if row["kind"] != "network"]
    rows, copies = [], {row["name"]: list[str]() for row in layers}
    for index in range(count):
        row = layers[index % len(layers)]
        layer = f"{row['layer']}.{index // len(layers)}"
        name = row["name"].replace(f"/{row['layer']}/", f"/{layer}/")
        rows.append(row | {"layer": layer, "name": name, "run_name": name})
        copies[row["name"]].append(name)
    totals = [
        total | {"cases": [copy for name in total["cases"] for copy in copies[name]]}
        for total in report.get("totals", [])
    ]
    return report | {"benchmarks": rows, "totals": totals}


def simulate_night(report: dict[str, Any], number: int) -> dict[str, Any]:
    rng = random.Random(number)
    date = datetime(2026, 1, 1) + timedelta(days=number)
    rows = [
        row | {"real_time": row["real_time"] * rng.gauss(1 + number / 5000, 0.02)}
        for row in report["benchmarks"]
    ]
    context = report["context"] | {"date": date.isoformat(), "label": f"night {number}"}
    return report | {"context": context, "benchmarks": rows}


def write_onnx(path: Path, megabytes: int) -> None:
    """A chain of 1x1 convolutions with 1 MB of weights each."""
    weights = np.ones((500, 500, 1, 1), np.float32)
    ends = [
        helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, [1, 500, 14, 14])
        for i in (0, megabytes)
    ]
    nodes = [helper.make_node("Conv", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(megabytes)]
    stored = [numpy_helper.from_array(weights, f"w{i}") for i in range(megabytes)]
    save(helper.make_model(helper.make_graph(nodes, "chain", ends[:1], ends[1:], stored)), path)


def write_images(path: Path, count: int) -> None:
    np.save(path, np.random.default_rng(0).standard_normal((count, 224, 224, 3), np.float32))


def write_history(path: Path, count: int) -> None:
    path.mkdir()
    sample = load_sample()
    for number in range(count):
        write_json(path / f"{number}.json", simulate_night(sample, number))


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value))


def load_sample() -> dict[str, Any]:
    return dict(json.loads((ROOT / "results/sample.json").read_text()))


def create_repository(directory: Path) -> None:
    """65 commits of examples/pointwise.c. The fourth from the end turns the optimiser down."""
    git = ["git", "-C", str(directory), "-c", "user.name=convbench", "-c", "user.email="]
    subprocess.run([*git, "init", "-q"], check=True)
    shutil.copy(ROOT / "examples/pointwise.c", directory)
    for age in range(64, -1, -1):
        (directory / "flags").write_text("-O3" if age > 3 else "-O1")
        (directory / "age.c").write_text(f"const int age = {age};\n")
        subprocess.run([*git, "add", "pointwise.c", "age.c", "flags"], check=True)
        subprocess.run([*git, "commit", "-qm", f"Age {age}"], check=True)


class Inputs:
    """Creates a file `KIND-SIZE` in `directory` when a command first names it."""

    def __init__(self, program: Path, directory: Path) -> None:
        self.directory = directory
        read_json = functools.cache(
            lambda *args: json.loads(subprocess.check_output([program, *args]))
        )
        self.writers: dict[str, Callable[[Path, int], None]] = {
            "chain": write_onnx,
            "history": write_history,
            "images": write_images,
            "layers": lambda path, count: write_json(
                path, repeat_network(read_json("describe"), count // 64)
            ),
            "paired": lambda path, count: write_json(
                path, enlarge_report(read_json("ab", "--budget", "6", "-o", "-"), count)
            ),
            "run": lambda path, count: write_json(path, enlarge_report(load_sample(), count)),
        }

    def create_missing(self, arguments: list[str]) -> None:
        if "HEAD" in arguments and not (self.directory / ".git").exists():
            create_repository(self.directory)
        for argument in arguments:
            match = re.fullmatch(r"([a-z]+)-(\d+)(\.\w+)?", argument)
            if match and match[1] in self.writers and not (self.directory / argument).exists():
                self.writers[match[1]](self.directory / argument, int(match[2]))


def measure_command(program: Path, arguments: list[str], directory: Path) -> str:
    """Returns the cells for the time and the memory."""
    # Through GNU time, because a child of this process would start with its peak.
    command = ["time", "-qf", "%M", "-o", "peak", str(program), *arguments]
    start_s = time.perf_counter()
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    duration_s = time.perf_counter() - start_s
    # A verdict is no failure of the command.
    if result.returncode not in ((0, 1, 3) if arguments[0] in ("compare", "gate") else (0,)):
        return f"status {result.returncode}: {result.stderr[-200:]!r} |"
    megabytes = int((directory / "peak").read_text()) / 1024
    return f"{duration_s:.{2 if duration_s < 1 else 1}f} s | {megabytes:.0f} MB"


def measure_row(program: Path, row: Row, inputs: Inputs) -> str:
    cells = [f"`{row.command}`"]
    for label, words in filter(None, (row.usual, row.large)):
        arguments = shlex.split(f"{row.command} {row.arguments} {words}")
        inputs.create_missing(arguments)
        cells += [label, measure_command(program, arguments, inputs.directory)]
    return f"| {' | '.join(cells)} |{'' if row.large else ' | | |'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--only", default="", help="a pattern for 'COMMAND USUAL_INPUT'")
    args = parser.parse_args()
    program = args.program.resolve()
    print("| Command | Usual input | Time | Memory | Large input | Time | Memory |")
    print("|---|---|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        inputs = Inputs(program, Path(name))
        for row in ROWS:
            if re.search(args.only, f"{row.command} {row.usual[0]}"):
                print(measure_row(program, row, inputs), flush=True)


if __name__ == "__main__":
    main()
