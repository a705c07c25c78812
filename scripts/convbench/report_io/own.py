"""convbench's format: results/report.schema.json."""

from typing import Any

from convbench.errors import CommandError
from convbench.report_io.fields import Fields, is_number, is_time
from convbench.report_io.model import Case, Change, PairedTotal, Report, Role, Unmeasured
from convbench.report_io.totals import Total

FORMAT_VERSION = 1
# For rows without a "role". Any other backend is Role.OWN.
DEFAULT_ROLES = {"reference": Role.REFERENCE, "xnnpack": Role.PEER, "onednn": Role.PEER}


def check_context(context: Fields) -> None:
    """Raises CommandError unless `context` is that of a measurement in a known format."""
    version = context.get_number("format_version")
    if version > FORMAT_VERSION:
        raise CommandError(
            f"{context.path} is from a newer convbench, in format version {version:g}; "
            f"this one reads version {FORMAT_VERSION}, so please upgrade"
        )
    command = context.get_nested("options", "command")
    if context.values.get("figures") == "unmeasured" or command == "verify":
        raise CommandError(
            f"{context.path} is from `convbench verify` and is not a measurement; "
            "measure with `convbench run` or `convbench ab`"
        )


def read_rows(document: Fields, report: Report) -> None:
    for row in document.get_rows("benchmarks"):
        case = read_paired_case(row) if report.is_paired else read_case(row)
        if report.cases.setdefault(case.name, case) is not case:
            raise CommandError(f"{report.path} has two rows named {case.name!r}")
    for row in document.get_rows("not_measured"):
        name = row.get_text("name")
        report.unmeasured[name] = Unmeasured(
            name,
            row.get_text("status", "failed"),
            row.get_text("reason", ""),
            row.get_text("base_status", ""),
        )
    report.summaries = document.get_rows("summary")
    if report.is_paired:
        report.paired_totals = [read_total(row, report) for row in document.get_rows("totals")]


def read_role(row: Fields) -> Role:
    role = row.get_text("role", DEFAULT_ROLES.get(row.get_text("backend"), Role.OWN))
    if role not in tuple(Role):
        row.raise_invalid("role", f"one of {', '.join(Role)}")
    return Role(role)


def read_interval(row: Fields, unit_ns: float) -> tuple[float, float] | None:
    ends: Any = row.values.get("interval")
    if ends is None:
        return None
    if not isinstance(ends, list) or len(ends) != 2 or not all(map(is_number, ends)):
        row.raise_invalid("interval", "two numbers")
    return ends[0] * unit_ns, ends[1] * unit_ns


def read_times(row: Fields, unit_ns: float) -> Case:
    time = row.get_time("real_time")
    samples = row.get_list("samples") or [time]
    if not all(map(is_time, samples)):
        row.raise_invalid("samples", "a list of times above 0")
    has_mean = row.values.get("mean_time") is not None
    return Case(
        row.get_text("name"),
        time * unit_ns,
        [sample * unit_ns for sample in samples],
        row,
        read_interval(row, unit_ns),
        row.get_time("mean_time") * unit_ns if has_mean else None,
    )


def read_case(row: Fields) -> Case:
    case = read_times(row, row.get_unit_ns())
    # A model's or a layer's name may contain slashes.
    model, layer = row.get_text("model", ""), row.get_text("layer", "")
    if case.name.startswith(f"{model}/{layer}/"):
        variant = case.name[len(model) + len(layer) + 2 :]
    else:
        model = case.name.split("/")[0]
        variant = f"{row.get_text('backend')}/{row.get_text('dtype')}"
        layer = case.name.removeprefix(f"{model}/").partition(f"/{variant}")[0]
    case.layer, case.variant, case.role = layer, variant, read_role(row)
    case.shape, case.cluster = row.get_text("shape", ""), row.get_text("cluster", "")
    sweep, limit_time = row.get_object("sweep"), row.get_optional_number("limit_time")
    case.sweep_field, case.sweep_value = sweep.get_text("field", ""), sweep.get_text("value", "")
    case.limit_ns = limit_time and limit_time * row.get_unit_ns()
    kind = row.get_text("kind")
    case.total_name = f"{model}/total/{variant}"
    case.class_total_name = f"{model}/total:{row.get_text('class', kind)}/{variant}"
    case.is_network = kind == "network"
    return case


def read_paired_case(row: Fields) -> Case:
    case = read_case(row)
    case.base = read_times(row.get_object("base"), row.get_unit_ns())
    case.change = read_change(row.get_object("change"))
    return case


def read_change(fields: Fields) -> Change:
    estimate = fields.get_number("estimate")
    low, high = fields.get_optional_number("low"), fields.get_optional_number("high")
    is_of_means = fields.values.get("statistic") == "mean"
    if low is None or high is None:
        return Change(estimate, is_of_means=is_of_means)
    if not -1 <= low <= high:
        fields.raise_invalid("low", 'between -1 and "high"')
    return Change(estimate, low, high, is_of_means)


def read_total(row: Fields, report: Report) -> PairedTotal:
    names = row.get_list("cases")
    if not names or not all(isinstance(name, str) and name in report.cases for name in names):
        row.raise_invalid("cases", "a list of the report's cases")
    members = [report.cases[name] for name in names]
    return PairedTotal(
        Total(row.get_text("name"), members, is_class=row.values.get("class") is not None),
        read_change(row.get_object("change")),
        row.get_number("threshold"),
    )
