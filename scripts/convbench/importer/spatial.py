"""Lowers convolutions, matrix products, pools, reductions, softmax and resizing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convbench.display import printable
from convbench.errors import CommandError
from convbench.importer import elementwise, layout, movement
from convbench.importer.builder import Builder, Origin, Value, normalize_axis, require_view
from convbench.importer.graph import (
    MAX_ELEMENTS,
    Constant,
    Dims,
    Groups,
    Layer,
    Padding,
    UnsupportedError,
)
from convbench.importer.layout import View


@dataclass
class Window:
    """Each tuple is (height, width)."""

    kernel: Dims
    stride: Dims = (1, 1)
    dilation: Dims = (1, 1)
    padding: Padding | None = field(default_factory=Padding)  # None is "same"

    def __post_init__(self) -> None:
        if min(*self.kernel, *self.stride, *self.dilation) < 1:
            raise ValueError("a kernel size, a stride or a dilation is below 1")

    @classmethod
    def from_layer(cls, layer: Layer) -> "Window":
        fields = layer.fields
        padding = None if fields["pad"] == "same" else fields["pad"]
        return cls(fields["k"], fields["s"], fields.get("dilation", (1, 1)), padding)

    def get_extents(self) -> Dims:
        return tuple((k - 1) * step + 1 for k, step in zip(self.kernel, self.dilation, strict=True))

    def get_padding(self, size: Dims, *, odd_first: bool = False) -> Padding:
        """Resolves "same" for an input of `size`."""
        if self.padding is not None:
            return self.padding
        axes = zip(size, self.get_extents(), self.stride, strict=True)
        rows, columns = (max(0, (n - 1) // step * step + extent - n) for n, extent, step in axes)
        top, left = (rows + odd_first) // 2, (columns + odd_first) // 2
        return Padding(top, columns - left, rows - top, left)

    def get_output_size(self, size: Dims) -> Dims:
        top, right, bottom, left = self.get_padding(size)
        padded = (top + size[0] + bottom, left + size[1] + right)
        axes = zip(padded, self.get_extents(), self.stride, strict=True)
        return tuple((n - extent) // step + 1 for n, extent, step in axes)

    def get_transposed_size(self, size: Dims) -> Dims:
        """Returns the output size of a transposed convolution before cropping."""
        axes = zip(size, self.get_extents(), self.stride, strict=True)
        return tuple((n - 1) * step + extent for n, extent, step in axes)

    def get_fields(self) -> dict[str, Any]:
        return {"k": self.kernel, "s": self.stride, "pad": self.padding or "same"}


def get_image_groups(builder: Builder, view: View) -> Groups:
    if len(view.dims) not in (3, 4):
        raise UnsupportedError(f"it has {len(view.dims) - 2} spatial axes")
    return layout.get_default_groups(len(view.dims), channels_first=builder.channels_first)


def get_image_size(builder: Builder, view: View) -> Dims:
    return layout.get_grouped_shape(view.dims, get_image_groups(builder, view))[1:3]


def get_image_dims(view: View, groups: Groups, size: Dims, channels: int | None = None) -> Dims:
    """Returns the dims of `view` with another `size` in h and w, and perhaps other `channels`."""
    dims = list(view.dims)
    for group, new_size in zip(groups[1:], (*size, channels), strict=True):
        if group and new_size is not None:
            dims[group[0]] = new_size
    return tuple(dims)


def raise_weights_mismatch(name: str, channels: int) -> NoReturn:
    raise CommandError(
        f"the weights of '{printable(name)}' do not fit its {channels} input channels"
    )


def get_group_count(name: str, channels: int, weights: Constant, bias: Constant | None) -> int:
    """Raises CommandError if `weights` and `bias` do not fit an input with `channels`."""
    out, groups = weights.dims[0], channels // weights.dims[3]
    if groups * weights.dims[3] != channels or out % groups or (bias and bias.dims != (out,)):
        raise_weights_mismatch(name, channels)
    return groups


def attach_weights(layer: Layer, weights: Constant, bias: Constant | None) -> None:
    out = weights.dims[0]
    groups = get_group_count(layer.name, layer.inputs[0].shape.c, weights, bias)
    layer.fields = {"out": out, **layer.fields, "groups": groups}
    layer.weights, layer.bias = weights, bias or Constant(np.zeros(out, np.float32))
    layer.macs = count_macs(layer, weights)


def count_macs(layer: Layer, weights: Constant) -> int:
    """As the executable counts them: without the products that a transposed convolution crops."""
    source, target = layer.inputs[0].shape, layer.output.shape
    if layer.op == "conv":
        return math.prod(target[:3]) * math.prod(weights.dims)
    window = Window.from_layer(layer)
    top, _, _, left = window.get_padding(source[1:3])
    macs = source.n * target.c * weights.dims[3]
    for axis, crop in enumerate((top, left)):
        stride, size = window.stride[axis], source[axis + 1]
        offsets = (crop - tap * window.dilation[axis] for tap in range(window.kernel[axis]))
        spans = (
            (-(-start // stride), -(-(start + target[axis + 1]) // stride)) for start in offsets
        )
        macs *= sum(max(0, min(end, size) - max(begin, 0)) for begin, end in spans)
    return macs


def apply_conv(
    builder: Builder, view: View, weights: Constant, bias: Constant | None, window: Window
) -> View:
    """`weights` is [out, kh, kw, in / groups]."""
    groups = get_image_groups(builder, view)
    if min(window.padding or (0,)) < 0:
        raise UnsupportedError("its pads are negative")
    size = window.get_output_size(get_image_size(builder, view))
    dims = get_image_dims(view, groups, size, weights.dims[0])
    if window.kernel == window.stride == (1, 1) and not any(window.padding or ()):
        # The order of the pixels does not matter to a pointwise convolution.
        swapped = (groups[0], groups[2], groups[1], groups[3])
        groups = builder.select_groups([view], [groups, swapped])
    fields = {**window.get_fields(), "dilation": window.dilation}
    layer, result = builder.append_grouped("conv", [view], groups, dims, **fields)
    attach_weights(layer, weights, bias)
    return result


def fold_conv(
    name: str, image: Constant, weights: Constant, bias: Constant | None, window: Window
) -> Constant:
    """Evaluates a convolution of the NHWC constant `image`; `weights` is as for `apply_conv`."""
    batch, height, width, channels = image.dims
    groups = get_group_count(name, channels, weights, bias)
    dims = (batch, *window.get_output_size((height, width)), weights.dims[0])
    top, right, bottom, left = window.get_padding((height, width))
    padded_size = batch * (top + height + bottom) * (left + width + right) * channels
    if max(math.prod(dims), padded_size) > MAX_ELEMENTS:
        raise UnsupportedError(f"a constant has more than {MAX_ELEMENTS:,} elements")
    if any(item and item.is_missing for item in (image, weights, bias)):
        return Constant.create_missing(dims, name)
    padded = np.pad(image.to_real(), ((0, 0), (top, bottom), (left, right), (0, 0)))
    patches = sliding_window_view(
        padded.reshape(*padded.shape[:3], groups, -1), window.get_extents(), (1, 2)
    )
    (stride_h, stride_w), (dilation_h, dilation_w) = window.stride, window.dilation
    patches = patches[:, ::stride_h, ::stride_w, ..., ::dilation_h, ::dilation_w]
    filters = weights.to_real().reshape(groups, -1, *weights.dims[1:])
    result = np.einsum("nhwgcyx,goyxc->nhwgo", patches, filters, dtype=float).reshape(dims)
    return Constant((result + (bias.to_real() if bias else 0)).astype(np.float32), name)


def apply_transposed_conv(
    builder: Builder,
    view: View,
    weights: Constant,
    bias: Constant | None,
    window: Window,
    size: Dims,
) -> View:
    """Crops the top and the left by `window.padding`, and the other sides to `size`."""
    groups = get_image_groups(builder, view)
    full_size = window.get_transposed_size(get_image_size(builder, view))
    top, _, _, left = window.padding or Padding()
    bottom, right = full_size[0] - top - size[0], full_size[1] - left - size[1]
    output_padding = (max(0, -bottom), max(0, -right))
    limits = map(max, window.stride, window.dilation)
    if min(top, left) < 0 or any(map(int.__ge__, output_padding, limits)):
        raise UnsupportedError("its output shape is larger than its input covers")
    window = replace(window, padding=Padding(top, max(0, right), max(0, bottom), left))
    fields = {**window.get_fields(), "dilation": window.dilation, "output_padding": output_padding}
    dims = get_image_dims(view, groups, size, weights.dims[0])
    layer, result = builder.append_grouped("transposed-conv", [view], groups, dims, **fields)
    attach_weights(layer, weights, bias)
    return result


def select_channel_groups(builder: Builder, view: View, axis: int) -> Groups:
    """Returns groups in which `axis` alone is c."""
    keys = layout.get_axis_keys(view.dims, [axis])
    candidates = [groups for groups in layout.list_groupings(view, keys) if axis in groups[3]]
    others = tuple(item for item in next(layout.get_memory_orders(view)) if item != axis)
    return builder.select_groups([view], [*candidates, layout.group_axes((*others, axis), keys)])


def apply_fully_connected(
    builder: Builder, view: View, weights: Constant, bias: Constant | None
) -> View:
    """Multiplies the last axis of `view` by `weights`, which is [out, in]."""
    out, channels = weights.dims
    if view.dims[-1] != channels:
        raise UnsupportedError(f"its weights do not fit its {view.dims[-1]} input features")
    # After a flatten, permuting the columns of the weights saves transposing the input.
    factors = view.axes[-1]
    order = sorted(range(len(factors)), key=lambda index: -factors[index].stride)
    view = replace(view, axes=(*view.axes[:-1], layout.coalesce(factors[i] for i in order)))
    split, axes = [factor.size for factor in factors], [index + 1 for index in order]
    weights = weights.rearrange(
        lambda array: array.reshape(out, *split).transpose(0, *axes).reshape(out, 1, 1, channels)
    )
    groups = select_channel_groups(builder, view, len(view.dims) - 1)
    fields = {**Window((1, 1)).get_fields(), "dilation": (1, 1)}
    layer, result = builder.append_grouped("conv", [view], groups, (*view.dims[:-1], out), **fields)
    attach_weights(layer, weights, bias)
    return result


def swap_last_axes(builder: Builder, value: Value) -> Value:
    rank = len(value.dims)
    return builder.transpose(value, (*range(rank - 2), rank - 1, rank - 2))


def apply_matrix_product(
    builder: Builder, first: Value, second: Value, bias: Constant | None = None
) -> Value:
    """One operand must be a constant matrix, perhaps with leading axes of size 1."""
    has_matrices = min(len(first.dims), len(second.dims)) > 1
    if isinstance(first, Constant) and isinstance(second, View) and has_matrices:
        data, matrix = (swap_last_axes(builder, item) for item in (second, first))
        return swap_last_axes(builder, apply_matrix_product(builder, data, matrix))
    if not isinstance(second, Constant):
        raise UnsupportedError("")
    if math.prod(second.dims[:-2]) > 1:
        raise UnsupportedError("its weights are a batch of matrices")
    view = require_view(first)
    if len(view.dims) < len(second.dims) > 2:
        view = require_view(elementwise.add_leading_axes(builder, view, len(second.dims)))
    rows = second.dims[-2:][0]
    weights = second.rearrange(lambda array: array.reshape(rows, -1).T)
    result = apply_fully_connected(builder, view, weights, bias)
    return result if len(second.dims) > 1 else builder.reshape(result, result.dims[:-1])


def apply_softmax(builder: Builder, value: Value, axis: int) -> View:
    view = require_view(value)
    groups = select_channel_groups(builder, view, normalize_axis(axis, len(view.dims)))
    return builder.append_grouped("softmax", [view], groups, view.dims)[1]


def apply_pool(
    builder: Builder, op: str, view: View, window: Window, *, counts_padding: bool = False
) -> View:
    """`op` is "maxpool" or "avgpool"."""
    groups, size = get_image_groups(builder, view), get_image_size(builder, view)
    padding = window.get_padding(size)
    if window.get_extents() != window.kernel:
        raise UnsupportedError(f"attribute dilations = {list(window.dilation)}")
    if min(padding) < 0 or not is_padding_covered(padding, window.kernel):
        raise UnsupportedError(f"its pads {list(padding)} do not fit its window")
    dims = get_image_dims(view, groups, window.get_output_size(size))
    if op == "avgpool" and window.kernel == size and not any(padding):
        return builder.append_grouped("pool", [view], groups, dims)[1]
    fields = window.get_fields() | ({"count_padding": True} if counts_padding else {})
    return builder.append_grouped(op, [view], groups, dims, **fields)[1]


def is_padding_covered(padding: Padding, kernel: Dims) -> bool:
    """Whether every window has a pixel of the input."""
    top, right, bottom, left = padding
    return max(top, bottom) < kernel[0] and max(left, right) < kernel[1]


def apply_reduction(
    builder: Builder, kind: str, view: View, axes: Sequence[int], *, keeps_axes: bool
) -> Value:
    """`kind` is "mean", "sum" or "max"."""
    axes = sorted({normalize_axis(axis, len(view.dims)) for axis in axes})
    if not axes:
        return view
    groups = movement.select_spatial_groups(builder, view, axes)
    dims = tuple(1 if axis in axes else size for axis, size in enumerate(view.dims))
    source, target = (layout.get_grouped_shape(item, groups) for item in (view.dims, dims))
    kernel = (source.h // target.h, source.w // target.w)
    if kind != "max" and target[1:3] == (1, 1):
        result = builder.append_grouped("pool", [view], groups, dims)[1]
    else:
        op = "maxpool" if kind == "max" else "avgpool"
        result = builder.append_grouped(op, [view], groups, dims, **Window(kernel).get_fields())[1]
    if kind == "sum":
        result = require_view(elementwise.apply_scale(builder, result, math.prod(kernel)))
    builder.origins[result.tensor] = Origin(kind, [view], result, axes)
    return result if keeps_axes else movement.remove_axes(builder, result, axes)


def apply_resize(
    builder: Builder, view: View, groups: Groups, size: Dims, coordinates: str, rounding: str = ""
) -> View:
    """Takes the nearest pixel if `rounding` is given, and else interpolates bilinearly."""
    old_size = layout.get_grouped_shape(view.dims, groups)[1:3]
    if size == old_size:
        return view
    factors, remainders = zip(*map(divmod, size, old_size), strict=True)
    # A whole factor carries over to another resolution.
    is_scaled = not any(remainders) and old_size != (1, 1)
    fields: dict[str, Any] = {"scale": factors} if is_scaled else {"size": size}
    fields |= {"coordinates": coordinates} | ({"rounding": rounding} if rounding else {})
    op = "resize-nearest" if rounding else "resize-bilinear"
    return builder.append_grouped(op, [view], groups, get_image_dims(view, groups, size), **fields)[
        1
    ]
