"""Lowers TFLite's convolutions, matrix products, pools, reductions and resizing."""

import math
import struct

import tflite

from convbench.importer import elementwise, layout, spatial
from convbench.importer.builder import Value, require_view
from convbench.importer.graph import Constant, Dims, Padding, UnsupportedError
from convbench.importer.layout import View
from convbench.importer.spatial import Window
from convbench.importer.tflite_operator import Operator

NHWC_GROUPS = layout.get_default_groups(4, channels_first=False)
C_API_PADDING_SAME = 1  # kTfLitePaddingSame


def read_window(operator: Operator, kernel: Dims) -> Window:
    options = operator.options
    dilation = tuple(operator.get_option(f"Dilation{axis}Factor", 1) for axis in "HW")
    padding = None if options.Padding() == tflite.Padding.SAME else Padding()
    return Window(kernel, (options.StrideH(), options.StrideW()), dilation, padding)


def lower_conv(operator: Operator) -> Value:
    value, weights, bias = operator.get_input(), operator.get_weights(1), operator.get_bias(2)
    if operator.source.kind == "DEPTHWISE_CONV_2D":
        weights = weights.rearrange(lambda array: array.transpose(3, 1, 2, 0))
    window = read_window(operator, weights.dims[1:3])
    if isinstance(value, Constant):
        return spatial.fold_conv(operator.builder.name, value, weights, bias, window)
    return spatial.apply_conv(operator.builder, value, weights, bias, window)


def apply_transposed_conv(
    operator: Operator, view: View, bias: Constant | None, window: Window, size: Dims
) -> Value:
    """`window` is that of the convolution that maps an output of `size` back to the input."""
    window.padding = window.get_padding(size)
    weights = operator.get_weights(1)
    return spatial.apply_transposed_conv(operator.builder, view, weights, bias, window, size)


def adapt_transposed_size(operator: Operator, index: int, window: Window) -> Dims:
    """Returns the declared output size, plus a stride per pixel that input `index` gained."""
    sizes = operator.get_input(index).dims, operator.get_declared_input(index)
    axes = zip(operator.get_declared_output(), *sizes, (0, *window.stride, 0), strict=True)
    return tuple(size + (new - old) * stride for size, new, old, stride in axes)[1:3]


def lower_transposed_conv(operator: Operator) -> Value:
    window = read_window(operator, operator.get_weights(1).dims[1:3])
    size = tuple(operator.get_numbers(0, "output_shape")[1:3])
    if operator.has_stale_constant(2, 0):
        size = adapt_transposed_size(operator, 2, window)
    return apply_transposed_conv(operator, operator.get_view(2), operator.get_bias(3), window, size)


def lower_mediapipe_transposed_conv(operator: Operator) -> Value:
    """Its options are the C struct TfLiteTransposeConvParams."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", operator.options)
    window = Window(operator.get_weights(1).dims[1:3], (stride_h, stride_w))
    if padding == C_API_PADDING_SAME:
        window.padding = None
    size = adapt_transposed_size(operator, 0, window)
    return apply_transposed_conv(operator, operator.get_view(), operator.get_bias(2), window, size)


def lower_fully_connected(operator: Operator) -> Value:
    if operator.get_option("WeightsFormat"):
        raise UnsupportedError(f"option weights_format = {operator.get_option('WeightsFormat')}")
    builder, value, weights = operator.builder, operator.get_input(), operator.get_weights(1)
    if not operator.get_option("KeepNumDims"):
        row_count, remainder = divmod(math.prod(value.dims), weights.dims[1])
        is_resized = value.dims[1:] != operator.get_declared_input()[1:]
        if remainder or (is_resized and value.dims[-1] != weights.dims[1]):
            operator.raise_fixed_shape()
        value = builder.reshape(value, (row_count, weights.dims[1]))
    bias = operator.get_bias(2)
    return spatial.apply_fully_connected(builder, require_view(value), weights, bias)


def lower_batch_matmul(operator: Operator) -> Value:
    first, second = (
        spatial.swap_last_axes(operator.builder, value) if operator.get_option(key) else value
        for value, key in zip(operator.get_inputs(), ("AdjX", "AdjY"), strict=True)
    )
    return spatial.apply_matrix_product(operator.builder, first, second)


def lower_pool(op: str, operator: Operator) -> Value:
    view, options = operator.get_view(), operator.options
    window = read_window(operator, (options.FilterHeight(), options.FilterWidth()))
    old_size, old_output_size = operator.get_declared_input(), operator.get_declared_output()
    if window.kernel == old_size[1:3] and old_output_size[1:3] == (1, 1):  # global at any size
        window = Window(view.dims[1:3])
    return spatial.apply_pool(operator.builder, op, view, window)


def lower_reduction(kind: str, operator: Operator) -> Value:
    view, axes = operator.get_view(), operator.get_numbers(1, "axes")
    keeps_axes = operator.get_option(
        "KeepDims", len(operator.get_declared_output()) == len(view.dims)
    )
    return spatial.apply_reduction(operator.builder, kind, view, axes, keeps_axes=keeps_axes)


def lower_softmax(operator: Operator) -> Value:
    beta = operator.get_option("Beta", 1)
    scaled = elementwise.apply_scale(operator.builder, operator.get_input(), beta)
    return spatial.apply_softmax(operator.builder, scaled, -1)


def lower_resize(operator: Operator) -> Value:
    view, size = operator.get_view(), tuple(operator.get_numbers(1, "size"))
    if operator.has_stale_constant(0, 1) and view.dims[1:] != operator.get_declared_input()[1:]:
        factors = list(map(divmod, size, operator.get_declared_input()[1:3]))
        if any(remainder for _, remainder in factors):
            operator.raise_fixed_shape()
        size = (view.dims[1] * factors[0][0], view.dims[2] * factors[1][0])
    coordinates, rounding = "asymmetric", "down"
    if operator.get_option("AlignCorners"):
        if operator.get_option("HalfPixelCenters"):
            raise UnsupportedError("option half_pixel_centers together with align_corners")
        coordinates, rounding = "align-corners", "half-up"
    elif operator.get_option("HalfPixelCenters"):
        coordinates, rounding = "half-pixel", "half-up"
    if operator.source.kind == "RESIZE_BILINEAR":
        rounding = ""
    return spatial.apply_resize(operator.builder, view, NHWC_GROUPS, size, coordinates, rounding)


def lower_batch_blocks(operator: Operator) -> Value:
    """These layers exist only for `restore_dilation` to replace them."""
    view, block = operator.get_view(), tuple(operator.get_numbers(1, "block_shape"))
    if len(view.dims) != 4 or len(block) != 2:
        raise UnsupportedError("")
    top, bottom, left, right = operator.get_numbers(2, "paddings")
    (n, h, w, c), (rows, columns) = view.dims, block
    if operator.source.kind == "BATCH_TO_SPACE_ND":
        op, h, w = "batch-to-space", h * rows - top - bottom, w * columns - left - right
        dims = (n // (rows * columns), h, w, c)
    else:
        op, h, w = "space-to-batch", h + top + bottom, w + left + right
        if h % rows or w % columns:
            operator.raise_fixed_shape()
        dims = (n * rows * columns, h // rows, w // columns, c)
    fields = {"block": block, "pad": Padding(top, right, bottom, left)}
    return operator.builder.append_grouped(op, [view], NHWC_GROUPS, dims, **fields)[1]
