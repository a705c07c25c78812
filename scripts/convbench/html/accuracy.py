"""What each type and backend cost in accuracy on the user's samples."""

from convbench.html import page
from convbench.html.page import Cell, Json, make_number_cell
from convbench.report_io.model import Case

COLUMNS = (
    *("backend", "time", "samples", "error (L2)", "top-1 agreement"),
    *("error grows most in", "from", "to", "FP16 overflow in"),
)


def make_section(cases: list[Case]) -> Json | None:
    rows = [make_cells(case) for case in cases if "accuracy" in case.row.values]
    return page.make_table("Accuracy against the model in float64", COLUMNS, rows)


def make_cells(case: Case) -> list[Cell]:
    accuracy = case.row.get_object("accuracy")
    worst_layer = accuracy.get_object("worst_layer")
    label = worst_layer.get_text("label", "")
    return [
        case.variant,
        page.make_time_cell(case.time_ns),
        make_number_cell(accuracy.get_optional_number("samples"), ".0f"),
        make_number_cell(accuracy.get_optional_number("relative_l2"), ".1e"),
        make_number_cell(accuracy.get_optional_number("top1_agreement"), ".1%"),
        worst_layer.get_text("layer", "") + (f" ({label})" if label else ""),
        make_number_cell(worst_layer.get_optional_number("input_relative_l2"), ".1e"),
        make_number_cell(worst_layer.get_optional_number("output_relative_l2"), ".1e"),
        accuracy.get_text("overflow_layer", ""),
    ]
