"""Adds to each slower case whether its kernel, or the code of its hot loop, changed."""

import sys
import time

from convbench.compare.comparison import Comparison
from convbench.errors import CommandError
from convbench.gate.judges import Judge, Measurement

# After this time no further case's code is compared. The worst cases come first.
CODE_COMPARISON_TIMEOUT_S = 15


def add_causes(comparison: Comparison, judge: Judge, measurement: Measurement) -> None:
    slower_rows = [row for row in comparison.cases if row.verdict == "slower"]
    pairs = judge.read_case_pairs() if slower_rows else {}
    deadline = time.monotonic() + CODE_COMPARISON_TIMEOUT_S
    for row in sorted(slower_rows, key=lambda row: row.is_network):
        base_kernel, new_kernel = (case.row.get_text("kernel", "") for case in pairs[row.name])
        if base_kernel != new_kernel:
            row.notes.append(f"kernel changed from {base_kernel} to {new_kernel}")
            continue
        is_changed = None
        try:
            if time.monotonic() < deadline:
                is_changed = judge.has_hot_loop_changed(measurement, row.name)
        except (CommandError, OSError) as error:
            print(f"convbench: cannot compare the code of {row.name}: {error}", file=sys.stderr)
            deadline = 0
        outcome = {True: "changed", False: "unchanged", None: "not compared"}[is_changed]
        row.notes.append(f"{'same kernel, ' if new_kernel else ''}hot loop {outcome}")
