"""Matches the two sides' cases, and gives each case and total its change."""

import dataclasses

from convbench import display
from convbench.compare import differences, intervals
from convbench.compare.comparison import MODELLED, PAIRED, SEPARATE, Comparison, Row
from convbench.errors import CommandError
from convbench.report_io.device import Device
from convbench.report_io.model import MEAN_TOLERANCE, Case, Change, Report, Unmeasured
from convbench.report_io.totals import Total, get_totals

ALPHA = 0.05  # between separate runs; half is for the cases and half for the totals
EMULATED_NOTE = "These times come from an emulator, and say little about any hardware."


def make_case_row(base: Case, new: Case, threshold: float) -> Row:
    return Row(
        new.name,
        base.time_ns,
        new.time_ns,
        threshold=threshold,
        role=new.role,
        total_name=new.total_name,
        is_network=new.is_network,
    )


def make_total_row(total: Total[Case], cases: dict[str, Row], threshold: float) -> Row:
    first = total.members[0]
    return Row(
        total.name,
        total.sum_values(lambda case: cases[case.name].base_ns or 0),
        total.sum_values(lambda case: cases[case.name].new_ns or 0),
        threshold=threshold,
        role=first.role,
        total_name=first.total_name if total.is_class else "",
        members=[case.name for case in total.members],
    )


def scale_to_mean(case: Case) -> Case:
    """Returns `case` with its mean as its time, and with the same relative noise."""
    factor = case.amortised_ns / case.time_ns
    samples_ns = [factor * sample for sample in case.samples_ns]
    return dataclasses.replace(case, time_ns=factor * case.time_ns, samples_ns=samples_ns)


def find_incompatibilities(base: Device, new: Device) -> list[str]:
    if not (difference := base.find_difference(new)):
        return []
    what, base_value, new_value = difference
    if what == "figures":
        return [f"the base's figures are {base_value} and the new ones {new_value}"]
    return [f"the devices differ ({what}: {base_value} against {new_value})"]


def match_paired(report: Report) -> Comparison:
    if not report.is_paired:
        raise CommandError(f"{report.path} is not a paired report from `ab`: give BASE and NEW")
    paired = report.context.get_object("paired")
    mode = PAIRED._replace(
        threshold=paired.get_number("threshold"),
        total_threshold=paired.get_number("total_threshold"),
    )
    pairs = [(case.base, case) for case in report.cases.values() if case.base]
    median_rows, mean_rows = {}, {}
    for base, new in pairs:
        median_rows[new.name] = make_case_row(base, new, mode.threshold)
        mean_rows[new.name] = make_case_row(scale_to_mean(base), scale_to_mean(new), mode.threshold)

    def get_rows(change: Change | None) -> dict[str, Row]:
        """Returns the rows whose times are of the statistic that `change` compares."""
        return mean_rows if change and change.is_of_means else median_rows

    cases = [
        dataclasses.replace(get_rows(new.change)[new.name], change=new.change) for _, new in pairs
    ]
    cases += (Row(each.name, unmeasured=each) for each in report.unmeasured.values())
    totals = [
        dataclasses.replace(make_total_row(total, get_rows(change), threshold), change=change)
        for total, change, threshold in report.paired_totals
    ]
    notes = [EMULATED_NOTE] if report.figures == "emulated" else []
    if paired.values.get("same_code"):
        notes.append("Both sides loaded the same code.")
    base_figures = paired.get_object("base").get_text("figures")
    return Comparison(
        mode,
        paired.get_number("confidence"),
        cases,
        totals,
        differences.compare_builds(report) + differences.compare_kernels(pairs),
        find_incompatibilities(Device("", base_figures), report.device),
        has_same_selection=True,
        is_partial=report.is_partial,
        notes=notes,
    )


def has_same_shape(base: Case, new: Case) -> bool:
    return all(base.row.values.get(key) == new.row.values.get(key) for key in ("shape", "macs"))


def should_compare_means(base: Case, new: Case) -> bool:
    """Whether a mean deviates from its median, and using it hides no slowdown of the median."""
    if not (base.deviating_mean_ns or new.deviating_mean_ns):
        return False
    mean_ratio = new.amortised_ns / base.amortised_ns
    median_ratio = new.time_ns / base.time_ns
    return mean_ratio > median_ratio or median_ratio < 1 + MEAN_TOLERANCE / 2


def match_separate(base: Report, new: Report) -> Comparison:
    mode = MODELLED if base.figures == new.figures == "modelled" else SEPARATE
    pairs, reshaped_names, mean_names = [], [], set()
    for name, new_case in new.cases.items():
        if not (base_case := base.cases.get(name)):
            continue
        # Another program's user counters may be called "shape" or "macs".
        if base.is_own and new.is_own and not has_same_shape(base_case, new_case):
            reshaped_names.append(name)
        elif should_compare_means(base_case, new_case):
            pairs.append((scale_to_mean(base_case), scale_to_mean(new_case)))
            mean_names.add(name)
        else:
            pairs.append((base_case, new_case))
    cases = {pair[1].name: make_case_row(*pair, mode.threshold) for pair in pairs}
    totals = [
        make_total_row(total, cases, mode.total_threshold)
        for total in get_totals(case for _, case in pairs)
    ]
    if mode is SEPARATE:
        set_changes(pairs, cases, totals)
        set_gaps(pairs, [*cases.values(), *totals])
    for row in (*cases.values(), *totals):
        assert row.base_ns and row.new_ns
        exact = row.new_ns / row.base_ns - 1
        is_of_means = not mean_names.isdisjoint(row.members or [row.name])
        row.change = (row.change or Change(exact, exact, exact))._replace(is_of_means=is_of_means)

    names = new.cases | new.unmeasured | base.cases | base.unmeasured
    one_sided = [make_one_sided_row(name, base, new) for name in names if name not in cases]
    reshaped = f"The shape changed, so these count as new: {display.some(reshaped_names, 5)}."
    return Comparison(
        mode,
        1 - ALPHA,
        [*cases.values(), *one_sided],
        totals,
        differences.compare_runs(base, new) + differences.compare_kernels(pairs),
        find_incompatibilities(base.device, new.device),
        is_own=new.is_own,
        has_same_selection=differences.has_same_selection(base, new),
        is_partial=base.is_partial or new.is_partial,
        notes=[EMULATED_NOTE] if base.figures == new.figures == "emulated" else [],
        warnings=[reshaped] if reshaped_names else [],
    )


def set_changes(pairs: list[tuple[Case, Case]], cases: dict[str, Row], totals: list[Row]) -> None:
    base_estimates = {new.name: intervals.estimate_case(base) for base, new in pairs}
    new_estimates = {new.name: intervals.estimate_case(new) for _, new in pairs}
    case_estimates = [(base_estimates[name], new_estimates[name]) for name in cases]
    total_estimates = [
        (
            intervals.estimate_sum(row.base_ns or 0, [base_estimates[n] for n in row.members]),
            intervals.estimate_sum(row.new_ns or 0, [new_estimates[n] for n in row.members]),
        )
        for row in totals
    ]
    for rows, estimates in ((list(cases.values()), case_estimates), (totals, total_estimates)):
        changes = intervals.estimate_changes(estimates, ALPHA / 2)
        for row, change, (base, new) in zip(rows, changes, estimates, strict=True):
            row.change, row.spread = change, max(base.spread, new.spread)

    # Status 0 needs every total to pass, so these bounds need no correction for their number.
    for row, pair in zip(totals, total_estimates, strict=True):
        row.upper_bound = intervals.estimate_changes([pair], 2 * ALPHA)[0].high


def set_gaps(pairs: list[tuple[Case, Case]], rows: list[Row]) -> None:
    ranges = {new.name: (*get_sample_range(base), *get_sample_range(new)) for base, new in pairs}
    for row in rows:
        terms = [ranges[name] for name in row.members or [row.name]]
        base_min, base_max, new_min, new_max = map(sum, zip(*terms, strict=True))
        row.gap = max(new_min / base_max - 1, 0) + min(new_max / base_min - 1, 0)


def get_sample_range(case: Case) -> tuple[float, float]:
    factor = 1 + 2 * case.aggregate.relative_stddev if case.aggregate else 1
    return min(case.samples_ns) / factor, max(case.samples_ns) * factor


def get_outcome(name: str, report: Report) -> tuple[float | None, Unmeasured]:
    if name in report.cases:
        return report.cases[name].time_ns, Unmeasured(name, "ok", "")
    return None, report.unmeasured.get(name, Unmeasured(name, "", ""))


def make_one_sided_row(name: str, base: Report, new: Report) -> Row:
    (base_ns, before), (new_ns, after) = get_outcome(name, base), get_outcome(name, new)
    unmeasured = Unmeasured(name, after.status, after.reason or before.reason, before.status)
    return Row(name, base_ns, new_ns, unmeasured=unmeasured)
