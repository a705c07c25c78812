"""Lowers ONNX's convolutions, matrix products, pools, reductions and resizing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from convbench.importer import elementwise, layout, movement, spatial
from convbench.importer.builder import Value, normalize_axis
from convbench.importer.graph import MAX_SIZE, Array, Constant, Dims, Padding, UnsupportedError
from convbench.importer.onnx_operator import Operator
from convbench.importer.spatial import Window

COORDINATES = {
    "half_pixel": "half-pixel",
    "pytorch_half_pixel": "half-pixel",
    "half_pixel_symmetric": "half-pixel",
    "align_corners": "align-corners",
    "asymmetric": "asymmetric",
}
ROUNDINGS = {
    "round_prefer_floor": "half-down",
    "round_prefer_ceil": "half-up",
    "floor": "down",
    "ceil": "up",
}


def get_pair(sizes: Sequence[int], filler: int = 1) -> Dims:
    """A signal has no height."""
    return (filler, filler, *sizes)[-2:]


def read_window(operator: Operator, kernel: Sequence[int]) -> tuple[Window, str]:
    """Returns the window with the explicit padding, and the attribute auto_pad."""
    stride, dilation = (
        get_pair(operator.get_attribute(key, ())) for key in ("strides", "dilations")
    )
    mode = operator.require_attribute("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = operator.get_attribute("pads", ())
    pads = pads if mode in ("NOTSET", "") else ()
    (top, left), (bottom, right) = (
        get_pair(pads[: len(kernel)], 0),
        get_pair(pads[len(kernel) :], 0),
    )
    return Window(get_pair(kernel), stride, dilation, Padding(top, right, bottom, left)), mode


def read_sliding_window(operator: Operator, kernel: Sequence[int]) -> Window:
    size = spatial.get_image_size(operator.builder, operator.get_view())
    window, mode = read_window(operator, kernel)
    if mode.startswith("SAME"):
        window.padding = None
    if mode == "SAME_LOWER":
        window.padding = window.get_padding(size, odd_first=True)
    return window


def lower_conv(operator: Operator) -> Value:
    view, weights = operator.get_view(), operator.get_weights(1)
    window = read_sliding_window(operator, weights.dims[2:])
    operator.require_attribute("kernel_shape", list(weights.dims[2:]))
    if operator.get_attribute("group", 1) * weights.dims[1] != view.dims[1]:
        spatial.raise_weights_mismatch(operator.builder.name, view.dims[1])
    dims = (*weights.dims[:2], *window.kernel)
    weights = weights.rearrange(lambda array: array.reshape(dims).transpose(0, 2, 3, 1))
    return spatial.apply_conv(
        operator.builder, view, weights, operator.get_optional_weights(2), window
    )


def lower_transposed_conv(operator: Operator) -> Value:
    view, weights = operator.get_view(), operator.get_weights(1)
    source_size = spatial.get_image_size(operator.builder, view)
    window, mode = read_window(operator, weights.dims[2:])
    operator.require_attribute("kernel_shape", list(weights.dims[2:]))
    size = get_pair(operator.get_output_dims()[2:])
    extra = get_pair(operator.get_attribute("output_padding", ()), 0)
    if operator.get_attribute("output_shape") or mode.startswith("SAME"):
        axes = zip(window.get_transposed_size(source_size), extra, size, strict=True)
        totals = (max(0, full + added - kept) for full, added, kept in axes)
        top, left = ((total + (mode != "SAME_UPPER")) // 2 for total in totals)
        window.padding = Padding(top=top, left=left)
    groups = operator.get_attribute("group", 1)
    split = (groups, weights.dims[0] // groups, weights.dims[1], *window.kernel)
    dims = (groups * weights.dims[1], *window.kernel, split[1])
    weights = weights.rearrange(
        lambda array: array.reshape(split).transpose(0, 2, 3, 4, 1).reshape(dims)
    )
    bias = operator.get_optional_weights(2)
    return spatial.apply_transposed_conv(operator.builder, view, weights, bias, window, size)


def lower_matmul(operator: Operator) -> Value:
    first, second = operator.get_inputs()
    return spatial.apply_matrix_product(operator.builder, first, second)


def lower_gemm(operator: Operator) -> Value:
    builder = operator.builder
    operator.ignore_attributes("broadcast")
    first, second = (
        spatial.swap_last_axes(builder, value) if operator.get_attribute(key) else value
        for value, key in ((operator.get_input(0), "transA"), (operator.get_input(1), "transB"))
    )
    alpha, beta = (operator.get_attribute(key, 1.0) for key in ("alpha", "beta"))
    addend = operator.get_input(2) if operator.has_input(2) else None
    is_bias = addend and alpha == beta == 1 and addend.dims == second.dims[1:]
    if is_bias and isinstance(addend, Constant) and isinstance(second, Constant):
        return spatial.apply_matrix_product(builder, first, second, addend)
    result = spatial.apply_matrix_product(builder, first, second)
    result = elementwise.apply_scale(builder, result, alpha)
    if not addend:
        return result
    addend = elementwise.apply_scale(builder, addend, beta)
    return elementwise.apply_binary(builder, "add", result, addend)


def lower_pool(op: str, operator: Operator) -> Value:
    builder, view = operator.builder, operator.get_view()
    window = read_sliding_window(operator, operator.get_attribute("kernel_shape"))
    operator.ignore_attributes("storage_order")  # of the indices, which are a second output
    counts_padding = bool(operator.get_attribute("count_include_pad"))
    size = spatial.get_image_size(builder, view)
    padding = window.get_padding(size)
    counts_padding &= any(padding)
    output_size = get_pair(operator.get_output_dims()[2:])
    if operator.get_attribute("ceil_mode") and output_size != window.get_output_size(size):
        if counts_padding:  # the explicit padding counts, but that of the last window does not
            widths = [(padding.top, padding.bottom), (padding.left, padding.right)]
            axes = range(len(view.dims) - 1, 1, -1)
            view = movement.apply_pad(builder, view, dict(zip(axes, widths[::-1], strict=False)))
            size, padding, counts_padding = spatial.get_image_size(builder, view), Padding(), False
        rows, columns = window.get_transposed_size(output_size)
        window.padding = padding._replace(
            bottom=max(padding.bottom, rows - size[0] - padding.top),
            right=max(padding.right, columns - size[1] - padding.left),
        )
    return spatial.apply_pool(builder, op, view, window, counts_padding=counts_padding)


def lower_global_pool(kind: str, operator: Operator) -> Value:
    view = operator.get_view()
    axes = range(2, len(view.dims))
    return spatial.apply_reduction(operator.builder, kind, view, axes, keeps_axes=True)


def lower_reduction(kind: str, operator: Operator) -> Value:
    view, axes = operator.get_view(), operator.get_argument(1, "axes", [])
    if not operator.get_attribute("noop_with_empty_axes"):
        axes = axes or list(range(len(view.dims)))
    keeps_axes = operator.get_attribute("keepdims", 1)
    return spatial.apply_reduction(operator.builder, kind, view, axes, keeps_axes=keeps_axes)


def lower_softmax(operator: Operator) -> Value:
    """Before version 13, it covers `axis` and all later axes."""
    builder, view = operator.builder, operator.get_view()
    is_flattening = operator.get_attribute("opset", operator.version) < 13
    axis = normalize_axis(
        operator.get_attribute("axis", 1 if is_flattening else -1), len(view.dims)
    )
    if not is_flattening or math.prod(view.dims[axis + 1 :]) == 1:
        return spatial.apply_softmax(builder, view, axis)
    flat = builder.reshape(view, (*view.dims[:axis], math.prod(view.dims[axis:])))
    return builder.reshape(spatial.apply_softmax(builder, flat, axis), view.dims)


def get_source_coordinates(mode: str, size: int, new_size: int, scale: float) -> Array:
    """Returns the input coordinate of each output index, as ONNX defines it."""
    index = np.arange(new_size)
    if mode == "align_corners":
        return index * (size - 1) / (size * scale - 1 if new_size > 1 else 1)
    if mode == "asymmetric" or (mode == "pytorch_half_pixel" and new_size == 1):
        return index / scale
    offset = size / 2 * (1 - new_size / (size * scale)) if mode == "half_pixel_symmetric" else 0
    return offset + (index + 0.5) / scale - (0 if mode == "tf_half_pixel_for_nn" else 0.5)


def round_coordinates(coordinates: Array, size: int, rounding: str) -> Array:
    """The margin absorbs the rounding error of a float32 scale. "" only clamps."""
    margin = 1e-7 * size
    if rounding:
        shifts = {"half-up": 0.5 + margin, "half-down": 0.5 - margin, "down": margin}
        coordinates = np.floor(coordinates + shifts.get(rounding, 1 - margin))
    return coordinates.clip(0, size - 1)


def select_sampling(
    mode: str, rounding: str, axes: list[tuple[int, int, float]]
) -> tuple[str, str]:
    """Returns the coordinates and the rounding that sample the same pixels as ONNX's `mode`.

    `axes` has (size, new size, scale). A network file's scale is always new size / size.
    """

    def sample(mode: str, rounding: str, *, is_exact: bool) -> Array:
        parts = (
            round_coordinates(
                get_source_coordinates(mode, size, new, new / size if is_exact else scale),
                size,
                rounding,
            )
            for size, new, scale in axes
        )
        return np.concatenate([*parts])

    expected = sample(mode, rounding, is_exact=False)
    modes = ["half_pixel", "align_corners", "asymmetric"]
    for candidate in sorted(modes, key=lambda name: COORDINATES[name] != COORDINATES.get(mode)):
        for option in (rounding, *ROUNDINGS.values()) if rounding else ("",):
            if np.allclose(sample(candidate, option, is_exact=True), expected, 2e-7, 1e-6):
                return COORDINATES[candidate], option
    raise UnsupportedError(f"attribute coordinate_transformation_mode = {mode}, with these scales")


def lower_resize(operator: Operator) -> Value:
    """Also Upsample, which like version 10 of Resize has asymmetric coordinates."""
    view, dims = operator.get_view(), operator.get_output_dims()
    rank, is_old = len(dims), operator.version < 11 or operator.node.op_type == "Upsample"
    is_nearest = operator.require_attribute("mode", "nearest", "linear", "bilinear") == "nearest"
    modes = ["asymmetric"] if is_old else [*COORDINATES, "tf_half_pixel_for_nn"]
    mode = operator.require_attribute("coordinate_transformation_mode", *modes)
    rounding = ROUNDINGS[
        operator.require_attribute("nearest_mode", *["floor"] * is_old, *ROUNDINGS)
    ]
    # These apply to cubic interpolation, antialiasing or cropping only.
    operator.ignore_attributes("cubic_coeff_a", "exclude_outside", "extrapolation_value")
    operator.require_attribute("keep_aspect_ratio_policy", "stretch")
    scales = [new / old for new, old in zip(dims, view.dims, strict=True)]
    given_scales = operator.get_argument(1 if is_old else 2, "scales", [])
    for axis, scale in zip(operator.get_attribute("axes", range(rank)), given_scales, strict=False):
        scales[axis] = scale
    operator.require_attribute("antialias", 0, *[1] * (min(scales) >= 1))
    changed = {axis for axis in range(rank) if scales[axis] != 1}
    if not changed:
        return view
    groups = layout.get_default_groups(rank, channels_first=1 not in changed)
    if rank not in (3, 4) or not changed <= {*groups[1], *groups[2]}:
        raise UnsupportedError("it resizes other axes than height and width")
    size = layout.get_grouped_shape(dims, groups)[1:3]
    if max(size) > MAX_SIZE:
        raise UnsupportedError(f"its output is larger than {MAX_SIZE:,} along an axis")
    axes = [(view.dims[axis], dims[axis], scales[axis]) for axis in groups[1] + groups[2]]
    sampling = select_sampling(mode, rounding if is_nearest else "", axes)
    return spatial.apply_resize(operator.builder, view, groups, size, *sampling)


def lower_batch_normalization(operator: Operator) -> Value:
    operator.require_attribute("training_mode", 0)
    operator.require_attribute("spatial", 1)
    operator.ignore_attributes("momentum", "is_test", "consumed_inputs")
    view, epsilon = operator.get_view(), operator.get_attribute("epsilon", 1e-5)
    parameters = [operator.get_weights(index) for index in range(1, 5)]
    dims = (-1, *[1] * (len(view.dims) - 2))
    gamma, beta, mean, variance = (
        item.to_real().astype(float).reshape(dims) for item in parameters
    )
    factor = gamma / np.sqrt(variance + epsilon)
    scale, shift = (
        replace(parameter, values=values.astype(np.float32), scale=None, zero=None)
        for parameter, values in zip(parameters, (factor, beta - mean * factor), strict=False)
    )
    return elementwise.apply_affine(operator.builder, view, scale, shift)
