"""Models `native` and its peers on five Arm cores, and prints the Arm tables of docs/figures.md.
The status is 1 if a target is missed or a layer class is behind a peer.

Reports that are already in the directory are used again: after a change to the kernels, delete
*-native.json. Other options, such as --xnnpack or --bundle, go to `convbench cycles`.
"""

import argparse
import json
import math
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
IN_ORDER_CORES = ("cortex-a55", "cortex-a510")
CORES = (*IN_ORDER_CORES, "neoverse-n1", "cortex-a720", "cortex-x4")
PEERS = {"xnnpack": "XNNPACK", "kleidiai": "KleidiAI", "onnxruntime": "ORT", "ncnn": "ncnn"}
MAX_FLOOR_RATIO = 1.08
MAX_ERROR_RATIO = 5  # a peer with more error than this, against `native`, sets no target
ERROR_CORE = "neoverse-n1"
NETWORK_CLASS = "network"

Row = dict[str, Any]


class Workload(NamedTuple):
    title: str
    model: str
    dtype: str
    in_order_target: float
    out_of_order_target: float
    xnnpack_target: float = 1


WORKLOADS = {
    "f16": Workload("MobileNetV3-Large, f16", "mobilenet-v3-large", "f16", 1.8, 1.3),
    "int8": Workload("MobileNetV3-Large, int8", "mobilenet-v3-large", "s8-per-channel", 1.7, 1.5),
    "resnet": Workload("ResNet-18, f16", str(HERE / "resnet-18.json"), "f16", 1.2, 1.2, 1.7),
}


def count_repeated_layers(model: str) -> Counter[str]:
    """Maps the first of each set of equal layers in a network file to the size of that set. The
    result is empty for a built-in model."""
    if not model.endswith(".json"):
        return Counter()
    first_names: dict[str, str] = {}
    return Counter(
        first_names.setdefault(json.dumps(layer | {"name": None}), layer["name"])
        for layer in json.loads(Path(model).read_text())["layers"]
    )


@dataclass(frozen=True)
class ReportStore:
    directory: Path
    options: Sequence[str]
    ncnn_plugin: Path | None
    backends: Sequence[str]  # those whose missing reports are modelled

    def get_rows(self, name: str, core: str, backend: str) -> list[Row]:
        """Returns a row for each case that `backend` runs, repeated layers included."""
        repeat_counts = count_repeated_layers(WORKLOADS[name].model)
        options = ["--no-verify", f"--core={core}", *format_filter(repeat_counts)]
        rows = self._load_rows(f"{name}-{core}", WORKLOADS[name], backend, options)
        return [row for row in rows for _ in range(repeat_counts.get(row["layer"], 1))]

    def get_error(self, name: str, layer: str, backend: str) -> float:
        """Returns the relative L2 error on `layer`, or NaN if there is no report."""
        options = [f"--core={ERROR_CORE}", *format_filter([layer])]
        rows = self._load_rows(f"{name}-{layer}-error", WORKLOADS[name], backend, options)
        return rows[0]["error"]["relative_l2"] if rows else math.nan

    def _load_rows(
        self, prefix: str, workload: Workload, backend: str, options: Sequence[str]
    ) -> list[Row]:
        path = self.directory / f"{prefix}-{backend}.json"
        can_run = backend != "ncnn" or (self.ncnn_plugin and workload.dtype == "f16")
        if not path.exists() and backend in self.backends and can_run:
            command = [sys.executable, str(HERE.parent / "convbench/__main__.py"), "cycles"]
            command += [f"--model={workload.model}", f"--dtype={workload.dtype}", *options]
            command += [f"--backend={backend}", "--timeout=3600", *self.options, f"--output={path}"]
            if backend == "ncnn":
                command.append(f"--plugin={self.ncnn_plugin}")
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return json.loads(path.read_text())["benchmarks"] if path.exists() else []


def format_filter(layers: Iterable[str]) -> list[str]:
    pattern = "|".join(map(re.escape, layers))
    return [f"--filter=^({pattern})$"] if pattern else []


def find_inaccurate_layers(store: ReportStore, name: str) -> dict[str, str]:
    """Direct sums have similar errors. So this checks, for each peer, the first layer on which it
    declares another algorithm. It maps the peer to that layer if the error is too large."""
    layers = {}
    for peer, label in PEERS.items():
        rows = store.get_rows(name, ERROR_CORE, peer)
        if layer := next((row["layer"] for row in rows if row["algorithm"] != "direct"), None):
            ours, theirs = (store.get_error(name, layer, each) for each in ("native", peer))
            print(f"\nRelative L2 error on {layer}: {label} {theirs:.1e}, `native` {ours:.1e}")
            if theirs > MAX_ERROR_RATIO * ours:
                layers[peer] = layer
    return layers


def sum_field(rows: Iterable[Row], key: str = "modelled_cycles") -> float:
    return sum(row[key] for row in rows)


def get_peer_cycles(native_rows: list[Row], peers: dict[str, list[Row]]) -> dict[str, float]:
    """Returns the cycles of each peer that runs all the cases of `native_rows`."""
    layers = {row["layer"] for row in native_rows}
    matches = {name: [r for r in rows if r["layer"] in layers] for name, rows in peers.items()}
    return {
        name: sum_field(rows) for name, rows in matches.items() if len(rows) == len(native_rows)
    }


class Comparison(NamedTuple):
    native_cycles: float
    floor_cycles: float
    peer_cycles: dict[str, float]
    inaccurate_peers: set[str]

    @property
    def fastest_peer(self) -> str:
        peers = (peer for peer in self.peer_cycles if peer not in self.inaccurate_peers)
        return min(peers, key=self.peer_cycles.__getitem__, default="")

    @property
    def lead(self) -> float:
        return self.peer_cycles.get(self.fastest_peer, 0) / self.native_cycles

    def format_lead(self) -> str:
        return f"{self.lead:.2f} {PEERS[self.fastest_peer]}" if self.fastest_peer else ""

    def meets_target(self, workload: Workload, core: str) -> bool:
        is_in_order = core in IN_ORDER_CORES
        target = workload.in_order_target if is_in_order else workload.out_of_order_target
        xnnpack_lead = self.peer_cycles.get("xnnpack", 0) / self.native_cycles
        is_ahead = self.lead >= target and xnnpack_lead >= workload.xnnpack_target
        return is_ahead or self.native_cycles <= MAX_FLOOR_RATIO * self.floor_cycles


def compare_groups(
    store: ReportStore, name: str, core: str, inaccurate_layers: dict[str, str]
) -> dict[str, Comparison]:
    """The first item is the total: the whole network if there is one, and otherwise all layers.
    The layer classes follow."""
    native_rows = store.get_rows(name, core, "native")
    peers = {peer: store.get_rows(name, core, peer) for peer in PEERS}
    classes: dict[str, list[Row]] = {}
    for row in native_rows:
        classes.setdefault(row["class"], []).append(row)
    groups = {"total": classes.pop(NETWORK_CLASS, native_rows), **classes}
    return {
        title: Comparison(
            sum_field(rows),
            sum_field(rows, "limit_time"),
            get_peer_cycles(rows, peers),
            {
                peer
                for row in rows
                for peer, layer in inaccurate_layers.items()
                if row["layer"] == layer
            },
        )
        for title, rows in groups.items()
    }


def print_row(title: str, cells: Iterable[str]) -> None:
    print(f"| {' | '.join([title, *cells])} |")


def format_millions(cycles: float | None) -> str:
    return f"{cycles / 1e6:.1f}" if cycles else ""


def print_table(store: ReportStore, name: str) -> bool:
    """Returns whether every target is met and no class is behind."""
    workload = WORKLOADS[name]
    inaccurate_layers = find_inaccurate_layers(store, name)
    results = {core: compare_groups(store, name, core, inaccurate_layers) for core in CORES}
    totals = {core: groups.pop("total") for core, groups in results.items()}
    is_met = {core: total.meets_target(workload, core) for core, total in totals.items()}
    print()
    print_row(workload.title, CORES)
    print(f"|---|{'--:|' * len(CORES)}")
    print_row("Floor", (format_millions(total.floor_cycles) for total in totals.values()))
    print_row("`native`", (format_millions(total.native_cycles) for total in totals.values()))
    for peer, label in PEERS.items():
        print_row(label, (format_millions(each.peer_cycles.get(peer)) for each in totals.values()))
    leads = {core: f"{total.lead:.2f}" for core, total in totals.items()}
    print_row("Lead", (f"**{lead}**" if is_met[core] else lead for core, lead in leads.items()))
    for title in results[CORES[0]]:
        print_row(f"{title} lead", (groups[title].format_lead() for groups in results.values()))
    class_leads = (each.lead for groups in results.values() for each in groups.values())
    return all(is_met.values()) and all(lead >= 1 for lead in class_leads)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("directory", type=Path, help="for the reports")
    parser.add_argument("--ncnn", type=Path, metavar="PLUGIN", help="examples/ncnn.c for AArch64")
    parser.add_argument(
        "--backends",
        default=",".join(["native", *PEERS]),
        metavar="A,B",
        help="model only these; the missing reports of other peers leave empty cells",
    )
    args, options = parser.parse_known_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    store = ReportStore(args.directory, options, args.ncnn, args.backends.split(","))
    results = [print_table(store, name) for name in WORKLOADS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
