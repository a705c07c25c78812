"""Measures the false-alarm rate and the detection rate of the regression gate.

  same      `ab` with one executable on both sides
  layout    `ab` against builds that differ only in padding and link order
  separate  two `run` reports of one executable
  slowed    `ab` against builds with one layer of over 1 M MACs slowed, picked at random,
            or with --layer; with --period N, one call in N takes all the extra time
  bisect    `bisect` over 64 commits of examples/pointwise.c, of which 8 do not compile and one
            slows a layer; its time includes the builds

Two trials run at once, each on a core of its own, and each prints a line.
Options after `--` go to `ab` or `run`.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BISECT_COMMIT_COUNT = 64
LAYER_BOUND = 0.05


class Verdict(NamedTuple):
    status: int
    flagged: dict[str, dict[str, Any]]
    cases: dict[str, dict[str, Any]]
    seconds: float
    layers: list[dict[str, Any]]


def read_output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout


def shuffle_objects(link: list[str], rng: random.Random) -> None:
    indices = [i for i, word in enumerate(link) if word.endswith(".o")]
    words = rng.sample([link[i] for i in indices], len(indices))
    for index, word in zip(indices, words, strict=True):
        link[index] = word


class Gate:
    def __init__(self, build: Path, directory: Path, options: list[str]) -> None:
        self.build, self.directory, self.options = build, directory, options
        self.program = build / "convbench"

    def relink(self, source: Path, flags: list[str], rng: random.Random | None = None) -> Path:
        """The same objects after one more, and with `rng` in another order."""
        extra, program = self.directory / "extra.o", self.directory / "convbench"
        read_output(
            "cc", "-O2", "-c", f"-I{ROOT}", f"-I{ROOT}/include", *flags, source, "-o", extra
        )
        commands = read_output("ninja", "-C", self.build, "-t", "commands", "convbench")
        link = shlex.split(commands.splitlines()[-1])
        link[link.index("-o") + 1] = str(program)
        if rng:
            shuffle_objects(link, rng)
        link.insert(link.index("-o"), str(extra))
        read_output(*link, *flags, cwd=self.build)
        return program

    def shuffled(self, rng: random.Random) -> Path:
        padding = self.directory / "padding.c"
        code, data = rng.randrange(1, 1 << 16), rng.randrange(1, 1 << 16)
        padding.write_text(f'__asm__(".text\\n.skip {code}\\n.section .rodata\\n.skip {data}");\n')
        return self.relink(padding, [], rng)

    def slowed(self, layer: str, backend: str, percent: float, period: int) -> Path:
        what = [f'-DSLOWED_LAYER="{layer}"', f'-DSLOWED_BACKEND="{backend}"']
        flags = [
            *what,
            f"-DSLOWED_PERCENT={percent}",
            f"-DSLOWED_PERIOD={period}",
            "-Wl,--wrap=backend_instance_open",
        ]
        return self.relink(HERE / "slowed.c", flags)

    def large_layers(self) -> list[str]:
        rows = map(str.split, read_output(self.program, "list", "layers").splitlines()[1:])
        return [row[1] for row in rows if int(row[-2]) > 1e6]

    def measure(self, name: str, *command: str | Path) -> Path:
        read_output(self.program, *command, *self.options, "-o", self.directory / name)
        return self.directory / name

    def judge(self, *reports: Path) -> Verdict:
        result = self.directory / "verdict.json"
        command: list[str | Path] = [self.program, "compare", *reports, "--json", result]
        status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
        verdict = json.loads(result.read_text())
        cases = {case["name"]: case for case in verdict["cases"] + verdict["totals"]}
        flagged = {n: case for n, case in cases.items() if case["verdict"] in ("slower", "faster")}
        seconds = json.loads(reports[-1].read_text())["context"]["duration_s"]
        return Verdict(status, flagged, cases, seconds, verdict["cases"])

    def paired(self, new: Path) -> Verdict:
        return self.judge(self.measure("paired.json", "ab", self.program, new))


def format_case(case: dict[str, Any]) -> str:
    return f"{case['name']} {case['verdict']} {case['change']:+.1%}"


def format_bounded_share(cases: list[dict[str, Any]]) -> str:
    count = sum(case["high"] is not None and case["high"] < LAYER_BOUND for case in cases)
    return f"{count} of {len(cases)} bounded below {LAYER_BOUND:+.0%}"


def run_unchanged_trial(gate: Gate, args: argparse.Namespace, rng: random.Random) -> bool:
    if args.kind == "separate":
        verdict = gate.judge(gate.measure("base.json", "run"), gate.measure("new.json", "run"))
    else:
        verdict = gate.paired(gate.shuffled(rng) if args.kind == "layout" else gate.program)
    unsure = sum(case["verdict"] == "unsure" for case in verdict.cases.values())
    flagged = ", ".join(map(format_case, verdict.flagged.values())) or "none"
    miss_count = sum(
        case["low"] is not None and not case["low"] <= 0 <= case["high"]
        for case in verdict.cases.values()
    )
    print(
        f"status {verdict.status}, {verdict.seconds:.0f} s, {unsure} unsure, "
        f"{format_bounded_share(verdict.layers)}, {miss_count} exclude 0, flagged: {flagged}"
    )
    return verdict.status == 0 and not verdict.flagged


def run_slowed_trial(gate: Gate, args: argparse.Namespace, rng: random.Random) -> bool:
    layer, backend = args.layer or rng.choice(gate.large_layers()), args.backend
    verdict = gate.paired(gate.slowed(layer, backend, args.percent, args.period))
    case = next(case for name, case in verdict.cases.items() if f"/{layer}/{backend}/" in name)
    others = [format_case(other) for other in verdict.flagged.values() if other is not case]
    bounded = format_bounded_share([other for other in verdict.layers if other is not case])
    summary = f"status {verdict.status}, {verdict.seconds:.0f} s, {format_case(case)}, {bounded}"
    print("; ".join([summary, *others]))
    return verdict.status == 1 and case["verdict"] == "slower"


def create_plugin_history(
    directory: Path, condition: str, percent: float, rng: random.Random
) -> str:
    """Returns the commit after which a layer that meets `condition` repeats some of its pixels."""
    source = (
        (ROOT / "examples/pointwise.c")
        .read_text()
        .replace(
            "for (size_t p = 0; p < pixels; p++) {",
            f"for (size_t n = 0; n < pixels + ({condition}) * extra_percent * pixels / 100; n++) {{"
            "size_t p = n % pixels;",
        )
        .replace("half;", "half;\nextern const double extra_percent;", 1)
    )
    culprit = rng.randrange(1, BISECT_COMMIT_COUNT + 1)
    # The culprit is identifiable only if it and its parent compile.
    candidates = {*range(1, BISECT_COMMIT_COUNT)} - {culprit - 1, culprit}
    broken = rng.sample(sorted(candidates), BISECT_COMMIT_COUNT // 8)
    git = ["git", "-C", str(directory), "-c", "user.name=convbench", "-c", "user.email="]
    read_output("git", "init", directory)
    (directory / "pointwise.c").write_text(source)
    for index in range(BISECT_COMMIT_COUNT + 1):
        (directory / "settings.c").write_text(
            f"const double extra_percent = {percent if index >= culprit else 0};\n"
            f"const char padding[{rng.randrange(1, 4096)}] = {{1}};\n"
            + "#error broken\n"
            * (index in broken)
        )
        read_output(*git, "add", ".")
        read_output(*git, "commit", "--allow-empty", "-m", f"Commit {index}")
    return read_output(*git, "rev-parse", f"HEAD~{BISECT_COMMIT_COUNT - culprit}").strip()


def run_bisect_trial(gate: Gate, args: argparse.Namespace, rng: random.Random) -> bool:
    layers = json.loads(read_output(gate.program, "describe"))["layers"]
    conditions = {
        layer["name"]: "op->input.h == {1} && depth == {3} && width == {out}".format(
            *layer["in"], **layer
        )
        for layer in layers
        if layer["name"].endswith((".expand", ".project")) and layer["in"][1] >= 14
    }
    unique = [name for name, text in conditions.items() if [*conditions.values()].count(text) == 1]
    layer = args.layer or rng.choice(unique)
    with tempfile.TemporaryDirectory() as name:
        repository = Path(name, "repository")
        culprit = create_plugin_history(repository, conditions[layer], args.percent, rng)
        build = 'cc -O3 -march=native -shared -fPIC -I"$CONVBENCH_INCLUDE" *.c -o mine.so'
        command: list[str | Path] = [gate.program, "bisect", f"HEAD~{BISECT_COMMIT_COUNT}", "HEAD"]
        command += ["--build", build, "--plugin", "mine.so", "--out", Path(name, "out")]
        command += ["--", *gate.options]
        start_s = time.monotonic()
        result = subprocess.run(
            command, cwd=repository, stdout=subprocess.PIPE, text=True, check=False
        )
    is_found = result.stdout.endswith(f"{culprit}\n")
    print(
        f"status {result.returncode}, {time.monotonic() - start_s:.0f} s, {layer}, "
        f"{'the right commit' if is_found else result.stdout}"
    )
    return is_found and result.returncode == 0


def run_trials(args: argparse.Namespace, options: list[str], cpu: int, indices: range) -> int:
    """Pins the calling thread, and so the programs that it starts, to `cpu`. Returns the number of
    successes."""
    os.sched_setaffinity(0, {cpu})
    trials = {"slowed": run_slowed_trial, "bisect": run_bisect_trial}
    run_trial = trials.get(args.kind, run_unchanged_trial)
    with tempfile.TemporaryDirectory() as directory:
        gate = Gate(args.build.resolve(), Path(directory), options)
        return sum(run_trial(gate, args, random.Random(f"{args.seed}/{i}")) for i in indices)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="a build directory that is up to date")
    parser.add_argument("kind", choices=["same", "layout", "separate", "slowed", "bisect"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--backend", default="native", help="the one that is slowed")
    parser.add_argument("--percent", type=float, default=3)
    parser.add_argument("--period", type=int, default=1)
    parser.add_argument("--layer")
    parser.add_argument("--seed", type=int, default=1)
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split])

    cpus = sorted(os.sched_getaffinity(0))[-2:]
    with ThreadPoolExecutor(len(cpus)) as pool:
        results = [
            pool.submit(
                run_trials, args, sys.argv[split + 1 :], cpu, range(i, args.trials, len(cpus))
            )
            for i, cpu in enumerate(cpus)
        ]
    outcome = "caught" if args.kind in ("slowed", "bisect") else "quiet"
    print(f"{sum(result.result() for result in results)} of {args.trials} {outcome}")


if __name__ == "__main__":
    main()
