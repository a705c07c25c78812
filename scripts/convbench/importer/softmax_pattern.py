"""Recognises a softmax that an exporter wrote as exp, sum and divide.

Reductions lower to several layers, so this matches while the model's axes are still known.
"""

from convbench.importer import spatial
from convbench.importer.builder import Builder, Value
from convbench.importer.elementwise import apply_binary
from convbench.importer.layout import View


def get_reduced_axis(builder: Builder, kind: str, view: View, result: View) -> int | None:
    """Returns the axis of `view` whose reduction of this `kind` is `result`, if there is one."""
    origin = builder.origins.get(result.tensor)
    if not origin or origin.kind != kind or len(origin.axes) != 1:
        return None
    is_same = all(
        (first.tensor, first.axes) == (second.tensor, second.axes)
        for first, second in ((origin.operands[0], view), (origin.result, result))
    )
    return origin.axes[0] if is_same else None


def get_operands(builder: Builder, kind: str, view: View) -> list[View]:
    """Returns the operands of the operator of this `kind` that gave `view`, or nothing."""
    origin = builder.origins.get(view.tensor)
    return (
        origin.operands if origin and (origin.kind, origin.result.axes) == (kind, view.axes) else []
    )


def apply_arithmetic(builder: Builder, op: str, first: Value, second: Value) -> Value:
    """`apply_binary`, unless this division completes a softmax."""
    if op == "divide" and isinstance(first, View) and isinstance(second, View):
        axis = get_reduced_axis(builder, "sum", first, second)
        if axis is not None and (operands := get_operands(builder, "exp", first)):
            # Subtracting the maximum does not change the result.
            shifted = get_operands(builder, "subtract", operands[0])
            is_shifted = len(shifted) == 2 and get_reduced_axis(builder, "max", *shifted) == axis
            return spatial.apply_softmax(builder, (shifted if is_shifted else operands)[0], axis)
    return apply_binary(builder, op, first, second)
