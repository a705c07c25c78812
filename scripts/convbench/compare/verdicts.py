"""The one verdict rule: from intervals to verdicts, and to what prevents status 0."""

from convbench import display
from convbench.compare.accept import AcceptList
from convbench.compare.comparison import SEPARATE, Comparison, Judgement, Row
from convbench.compare.exemptions import Exemptions, Policy
from convbench.report_io.model import NO_MEMORY, Role, Unmeasured

VERDICTS = ("slower", "missing", "unsure", "faster", "added", "same")  # the worst first
DECISIVE_GAP = 0.5  # between the closest samples, this is a change whatever the sample count


def judge_comparison(comparison: Comparison, policy: Policy) -> Judgement:
    """Sets the verdicts of `comparison`'s rows, sorts them, and adds to its warnings."""
    if policy.threshold is not None:
        comparison.mode = comparison.mode._replace(
            threshold=policy.threshold, total_threshold=policy.threshold
        )
        for row in comparison.rows:
            row.threshold = policy.threshold
    exemptions = Exemptions(comparison, policy)
    for row in comparison.rows:
        if row.unmeasured:
            judge_unmeasured(row, row.unmeasured, comparison, policy.accept_list)
        else:
            judge_speed(row, exemptions)

    has_result = any(row.change or row.fails for row in comparison.cases)
    if not (has_result and has_common_case(comparison)):
        comparison.incompatibilities.append("no case was measured on both sides")
    if comparison.incompatibilities:
        # A broken case is a failure on any device and against any base.
        for row in comparison.rows:
            row.fails &= bool(row.unmeasured and row.unmeasured.is_broken)
    comparison.warnings += (
        f"Line {entry.line_number} of the accept list matches nothing: {entry.pattern}"
        for entry in policy.accept_list.find_unused(row.name for row in comparison.rows)
    )
    if expired_count := policy.accept_list.expired_count:
        comparison.notes.append(
            f"Ignored {display.count(expired_count, 'line')} of the accept list that the baseline "
            "already had. To accept another change of that size, edit the line."
        )
    comparison.cases.sort(key=get_sort_key)
    comparison.totals.sort(key=get_sort_key)

    total_bound = max(comparison.mode.total_bound, comparison.mode.total_threshold)
    # Most Google Benchmark files have one sample per case, whereas `ab` can always take more.
    needs_intervals = comparison.mode.name != SEPARATE.name
    gated_cases = [row for row in comparison.cases if not exemptions.is_ungated(row)]
    return Judgement(
        comparison,
        total_bound,
        [
            row
            for row in get_top_level_rows(comparison)
            if not exemptions.is_ungated(row)
            and not is_bounded(
                row, total_bound + exemptions.get_accepted_change(row), needs_intervals
            )
        ],
        [row for row in gated_cases if needs_intervals and row.lacks_interval],
        [row for row in comparison.cases if row.unmeasured and lacks_memory(row.unmeasured)],
    )


def has_common_case(comparison: Comparison) -> bool:
    return any(
        not row.unmeasured or (row.unmeasured.status and row.unmeasured.base_status)
        for row in comparison.cases
    )


def lacks_memory(unmeasured: Unmeasured) -> bool:
    status, base_status = unmeasured.status, unmeasured.base_status
    return status == NO_MEMORY or (status == "ok" and base_status == NO_MEMORY)


def judge_speed(row: Row, exemptions: Exemptions) -> None:
    assert row.change
    estimate, low, high, is_of_means = row.change
    threshold = row.threshold + row.spread
    gap_threshold = max(DECISIVE_GAP, row.threshold)
    if is_of_means:
        row.notes.append("by the mean, which occasional slow calls moved")
    if low is not None and low > threshold:
        row.verdict = "slower"
    elif high is not None and high < -threshold:
        row.verdict = "faster"
    elif low is not None and high is not None and max(-low, high) <= row.threshold:
        row.verdict = "same"
    elif abs(row.gap) > gap_threshold:
        row.verdict = "slower" if row.gap > 0 else "faster"
        row.change = row.change._replace(low=None, high=None)  # no interval backs this verdict
        low, threshold = row.gap, gap_threshold
    else:
        row.verdict = "unsure"
        if low is not None and low > -1:
            row.detectable = (1 + threshold) * (1 + estimate) / (1 + low) - 1
            row.notes.append(f"could show {display.change(row.detectable)}")
    if row.verdict == "slower":
        assert low is not None
        if reason := exemptions.get_reason(row, low, threshold):
            row.notes.append(reason)
        row.fails = not reason


def judge_unmeasured(
    row: Row, unmeasured: Unmeasured, comparison: Comparison, accept_list: AcceptList
) -> None:
    status, base_status = unmeasured.status, unmeasured.base_status
    reason = f": {unmeasured.reason}" if unmeasured.reason else ""
    row.verdict = "added" if status == "ok" else "missing"
    if status == "ok":
        row.notes += [] if base_status in ("", "ok") else [f"was {base_status}{reason}"]
    elif status == NO_MEMORY:
        row.notes.append(f"out of memory{reason}")
    elif unmeasured.is_broken:
        is_new = status != base_status
        # Other programs report a missing GPU or instruction set as an error, in every run.
        row.fails = is_new or comparison.is_own
        row.notes.append(f"{'newly' if is_new else 'still'} {status}{reason}")
    else:
        is_lost = base_status == "ok" if status else comparison.has_same_selection
        is_lost &= base_status != "skipped"
        row.fails = is_lost and not accept_list.allows_absence(row.name)
        description = f"{'newly ' * is_lost}skipped" if status else "no longer listed"
        row.notes.append(f"{description}{', accepted' * (is_lost and not row.fails)}{reason}")


def get_top_level_rows(comparison: Comparison) -> list[Row]:
    """Returns each backend's total, or its measured cases if it has no total."""
    totals = [row for row in comparison.totals if not row.total_name]
    members = {name for total in totals for name in total.members}
    covered = {row.total_name for row in comparison.cases if row.name in members}
    return totals + [
        row for row in comparison.cases if row.change and row.total_name not in covered
    ]


def is_bounded(row: Row, bound: float, needs_interval: bool) -> bool:
    assert row.change
    upper_bound = row.change.high if row.upper_bound is None else row.upper_bound
    if upper_bound is None:
        return not needs_interval and row.change.estimate <= bound
    return upper_bound <= bound


def get_sort_key(row: Row) -> tuple[bool, int, bool, float, str]:
    estimate = row.change.estimate if row.change else 0
    is_reference = row.role is Role.REFERENCE
    return not row.fails, VERDICTS.index(row.verdict), is_reference, -estimate, row.name
