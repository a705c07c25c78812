"""Lowers activations and broadcasting arithmetic, and folds arithmetic on constants."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from convbench.importer import layout
from convbench.importer.builder import Builder, Value, require_view
from convbench.importer.graph import Array, Bounds, Constant, Dims, Groups, UnsupportedError
from convbench.importer.layout import View

BINARY_FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "prelu": lambda x, slope: np.where(x < 0, x * slope, x),
}
COMMUTATIVE_OPS = {"add", "multiply", "minimum", "maximum"}
FLOAT_MAX = 3.4e38  # exporters write the largest float for "no bound"


def create_scalar(value: float) -> Constant:
    return Constant(np.array(value, np.float32))


def apply_unary(builder: Builder, op: str, value: Value, **fields: float) -> View:
    return builder.append_elementwise(op, require_view(value), **fields)[1]


def apply_clamp(builder: Builder, value: Value, bounds: Bounds) -> View:
    least, most = (
        bound if abs(bound) < FLOAT_MAX else math.copysign(math.inf, bound) for bound in bounds
    )
    if not bounds[0] < bounds[1]:
        raise UnsupportedError(f"its min {bounds[0]} is not below its max {bounds[1]}")
    layer, view = builder.append_elementwise("clamp", require_view(value))
    layer.bounds = (least, most)
    return view


def apply_gelu(builder: Builder, value: Value, *, is_approximate: bool) -> Value:
    """The tanh approximation differs by up to 5e-4, so it is computed as it is defined."""
    if not is_approximate:
        return apply_unary(builder, "gelu", value)
    slope = 2 * math.sqrt(2 / math.pi)  # (1 + tanh(z)) / 2 = sigmoid(2 z)
    inner = apply_binary(builder, "multiply", value, value)
    inner = apply_affine(builder, inner, create_scalar(0.044715 * slope), create_scalar(slope))
    gate = apply_unary(builder, "sigmoid", apply_binary(builder, "multiply", value, inner))
    return apply_binary(builder, "multiply", value, gate)


def apply_affine(builder: Builder, value: Value, scale: Constant, shift: Constant) -> Value:
    return apply_binary(builder, "add", apply_binary(builder, "multiply", value, scale), shift)


def apply_scale(builder: Builder, value: Value, factor: float) -> Value:
    return value if factor == 1 else apply_binary(builder, "multiply", value, create_scalar(factor))


def apply_power(builder: Builder, value: Value, exponents: list[float]) -> Value:
    if exponents not in ([1], [2], [3], [4]):
        raise UnsupportedError("its exponent is not 1, 2, 3 or 4")
    result = value
    for _ in range(int(exponents[0]) - 1):
        result = apply_binary(builder, "multiply", result, value)
    return result


def fold_binary(op: str, first: Constant, second: Constant) -> Constant:
    """Integers stay integers, for shape arithmetic."""
    is_integer = all(
        item.scale is None and item.values.dtype.kind == "i" for item in (first, second)
    )
    operands = (item.values if is_integer else item.to_real() for item in (first, second))
    result = np.asarray(BINARY_FUNCTIONS[op](*operands))
    values = result.astype(first.values.dtype) if is_integer else result
    return Constant(values, first.name, is_missing=first.is_missing or second.is_missing)


def group_constant(constant: Constant, dims: Dims, groups: Groups) -> Constant:
    """Returns the [n, h, w, c] form of an operand that broadcasts to `dims`."""
    expanded = list(constant.dims)
    for group in groups:
        if any(expanded[axis] > 1 for axis in group):
            for axis in group:
                expanded[axis] = dims[axis]
    order, shape = sum(groups, ()), layout.get_grouped_shape(tuple(expanded), groups)
    return constant.rearrange(
        lambda array: np.broadcast_to(array, expanded).transpose(order).reshape(shape)
    )


def apply_scalar(builder: Builder, op: str, view: View, scalar: Constant, **fields: Any) -> View:
    number = float(scalar.to_real().item())
    if op in ("minimum", "maximum") and not scalar.is_missing:
        bounds = (number, math.inf) if op == "maximum" else (-math.inf, number)
        return apply_clamp(builder, view, bounds)
    if op == "prelu" and not fields and not scalar.is_missing:
        return apply_unary(builder, "leaky-relu", view, alpha=number)
    layer, result = builder.append_elementwise(op, view, **fields)
    layer.weights = scalar.rearrange(lambda array: array.reshape(1, 1, 1, 1))
    return result


def apply_binary(builder: Builder, op: str, first: Value, second: Value) -> Value:
    """Broadcasts as NumPy does."""
    if isinstance(first, Constant) and isinstance(second, Constant):
        return fold_binary(op, first, second)
    if op == "divide" and isinstance(second, Constant):
        reciprocal = np.asarray(1 / second.to_real())
        op, second = "multiply", replace(second, values=reciprocal, scale=None, zero=None)
    try:
        dims = np.broadcast_shapes(first.dims, second.dims)
    except ValueError as error:
        shapes = f"{list(first.dims)} and {list(second.dims)}"
        raise UnsupportedError(f"its operands {shapes} do not broadcast") from error
    operands = [
        item if len(item.dims) == len(dims) else add_leading_axes(builder, item, len(dims))
        for item in (first, second)
    ]
    views = [item for item in operands if isinstance(item, View)]
    constant = next((item for item in operands if isinstance(item, Constant)), None)
    fields: dict[str, Any] = {}
    if op in COMMUTATIVE_OPS:
        views.sort(key=lambda view: -math.prod(view.dims))
    elif isinstance(first, Constant):
        fields["reversed"] = True
    if constant and constant.values.size == 1:
        return apply_scalar(builder, op, views[0], constant, **fields)

    def list_candidates(items: list[Value]) -> list[Groups]:
        keys = {
            axis: tuple(item.dims[axis] > 1 for item in items)
            for axis, size in enumerate(dims)
            if size > 1
        }
        return [groups for view in views for groups in layout.list_groupings(view, keys)]

    # A constant can be repeated to fit any grouping, but one that avoids that is preferred.
    groups = builder.select_groups(views, list_candidates(operands) + list_candidates([*views]))
    layer, result = builder.append_grouped(op, views, groups, dims, **fields)
    layer.weights = constant and group_constant(constant, dims, groups)
    return result


def add_leading_axes(builder: Builder, value: Value, rank: int) -> Value:
    return builder.reshape(value, (1,) * (rank - len(value.dims)) + value.dims)
