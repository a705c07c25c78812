"""Lowers the operators that only copy elements, and folds them on constants."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from convbench.importer import elementwise, layout
from convbench.importer.builder import Builder, Value, normalize_axis, require_view
from convbench.importer.graph import MAX_INPUTS, Constant, Dims, Groups, UnsupportedError
from convbench.importer.layout import View

MAX_PARTS = 64  # of a gather, a reversal or a tile, each of which becomes a concatenation


def replace_size(dims: Dims, axis: int, size: int) -> Dims:
    return (*dims[:axis], size, *dims[axis + 1 :])


def find_group(groups: Groups, axis: int) -> int:
    return next(index for index, group in enumerate(groups) if axis in group)


def insert_axis(builder: Builder, value: Value, axis: int) -> Value:
    axis = normalize_axis(axis, len(value.dims) + 1)
    return builder.reshape(value, (*value.dims[:axis], 1, *value.dims[axis:]))


def remove_axes(builder: Builder, value: Value, axes: Sequence[int]) -> Value:
    return builder.reshape(
        value, [size for axis, size in enumerate(value.dims) if axis not in axes]
    )


def get_batches(view: View, axes: Sequence[int]) -> list[Sequence[int]]:
    """Returns `axes` in batches that one layer can process: one by one above rank 4."""
    return [axes] if axes and len(view.dims) <= 4 else [[axis] for axis in axes]


def apply_slice(builder: Builder, value: Value, ranges: dict[int, range]) -> Value:
    """`ranges` has the indices to keep, by axis."""
    ranges = {axis: kept for axis, kept in ranges.items() if kept != range(value.dims[axis])}
    for axis, kept in list(ranges.items()):
        if kept.step < 0 or isinstance(value, Constant):
            value = apply_gather(builder, value, axis, ranges.pop(axis))
    if isinstance(value, Constant):
        return value
    for axes in get_batches(value, list(ranges)):
        groups, dims = builder.isolate_axes([value], axes), value.dims
        begin, end, step = [0] * 4, [0] * 4, [1] * 4
        for axis in axes:
            index, kept = find_group(groups, axis), ranges[axis]
            begin[index], step[index] = kept.start, kept.step if len(kept) > 1 else 1
            end[index] = kept[-1] + 1 if kept and kept[-1] + step[index] < dims[axis] else 0
            dims = replace_size(dims, axis, len(kept))
        fields = {"begin": begin, "end": end, "step": step}
        value = builder.append_grouped("slice", [value], groups, dims, **fields)[1]
    return value


def apply_split(builder: Builder, value: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    axis = normalize_axis(axis, len(value.dims))
    if sum(sizes) != value.dims[axis]:
        raise UnsupportedError(f"its parts {list(sizes)} do not add up to {value.dims[axis]}")
    offsets = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [apply_slice(builder, value, {axis: range(*pair)}) for pair in offsets]


def apply_gather(builder: Builder, value: Value, axis: int, indices: Sequence[int]) -> Value:
    """Each arithmetic progression in `indices` becomes a slice."""
    if isinstance(value, Constant):
        return value.rearrange(lambda array: array.take(np.array(indices, int), axis))
    runs: list[range] = []
    for index in (range(value.dims[axis])[index] for index in indices):
        step = index - runs[-1][-1] if runs else 0
        if step > 0 and (len(runs[-1]) == 1 or step == runs[-1].step):
            runs[-1] = range(runs[-1].start, index + 1, step)
        elif len(runs) < MAX_PARTS:
            runs.append(range(index, index + 1))
        else:
            raise UnsupportedError(f"its indices need more than {MAX_PARTS} slices")
    return apply_concat(builder, [apply_slice(builder, value, {axis: run}) for run in runs], axis)


def apply_indexing(builder: Builder, value: Value, axis: int, indices: Value) -> Value:
    """A gather whose `indices` have any rank."""
    if not isinstance(indices, Constant) or indices.is_missing:
        raise UnsupportedError("its indices are not known before the model runs")
    axis = normalize_axis(axis, len(value.dims))
    result = apply_gather(builder, value, axis, indices.values.ravel().tolist())
    return builder.reshape(result, value.dims[:axis] + indices.dims + value.dims[axis + 1 :])


def apply_nd_indexing(builder: Builder, value: Value, indices: Value) -> Value:
    """GatherND. The last axis of `indices` indexes the leading axes of `value`."""
    if indices.dims[-1] > 1:
        raise UnsupportedError("it indexes more than one axis")
    return apply_indexing(builder, value, 0, builder.reshape(indices, indices.dims[:-1]))


def apply_concat(builder: Builder, values: Sequence[Value], axis: int) -> Value:
    parts = [value for value in values if math.prod(value.dims)] or values[:1]
    if not parts:
        raise UnsupportedError("its output is empty")
    axis = normalize_axis(axis, len(parts[0].dims))
    if len({replace_size(part.dims, axis, 0) for part in parts}) > 1:
        raise UnsupportedError("its inputs differ in more than one axis")
    if len(parts) == 1:
        return parts[0]
    views = [part for part in parts if isinstance(part, View)]
    if len(views) < len(parts):
        return concatenate_constants(builder, parts, axis)
    if len(views) > MAX_INPUTS:
        batches = (views[start : start + MAX_INPUTS] for start in range(0, len(views), MAX_INPUTS))
        return apply_concat(
            builder, [apply_concat(builder, batch, axis) for batch in batches], axis
        )
    groups = builder.isolate_axes(views, [axis])
    dims = replace_size(views[0].dims, axis, sum(view.dims[axis] for view in views))
    name = "nhwc"[find_group(groups, axis)]
    return builder.append_grouped("concat", views, groups, dims, axis=name)[1]


def concatenate_constants(builder: Builder, parts: Sequence[Value], axis: int) -> Value:
    """Pads the varying `parts` with zeros where the constant ones go, then adds those."""
    constants = [part for part in parts if isinstance(part, Constant)]
    is_missing = any(part.is_missing for part in constants)
    if len(constants) == len(parts):
        arrays = [part.values if part.scale is None else part.to_real() for part in constants]
        return Constant(np.concatenate(arrays, axis), is_missing=is_missing)
    padded, gap = [], 0
    for part in parts:
        if isinstance(part, Constant):
            gap += part.dims[axis]
        else:
            padded.append(apply_pad(builder, part, {axis: (gap, 0)}))
            gap = 0
    padded[-1] = apply_pad(builder, padded[-1], {axis: (0, gap)})
    result = apply_concat(builder, padded, axis)
    if not any(part.to_real().any() for part in constants):
        return result
    arrays = [p.to_real() if isinstance(p, Constant) else np.zeros(p.dims, "f4") for p in parts]
    addend = Constant(np.concatenate(arrays, axis), is_missing=is_missing)
    return elementwise.apply_binary(builder, "add", result, addend)


def apply_tile(builder: Builder, value: Value, repeats: Sequence[int]) -> Value:
    if isinstance(value, Constant):
        return value.rearrange(lambda array: np.tile(array, repeats))
    pairs = list(zip(value.dims, repeats, strict=True))
    value = apply_expand(builder, value, tuple(n if size == 1 else size for size, n in pairs))
    for axis, (size, count) in enumerate(pairs):
        if size > 1 and count > MAX_PARTS:
            raise UnsupportedError(f"it repeats an axis more than {MAX_PARTS} times")
        value = apply_concat(builder, [value] * (count if size > 1 else 1), axis)
    return value


def select_spatial_groups(builder: Builder, view: View, axes: Sequence[int]) -> Groups:
    """Returns groups in which `axes` fill h, w or both."""
    keys = {axis: axis in axes for axis in layout.get_axis_keys(view.dims, axes)}
    candidates = [
        groups
        for groups in layout.list_groupings(view, keys)
        if set(axes).isdisjoint(groups[0] + groups[3])
    ]
    order = next(layout.get_memory_orders(view))
    end = max(map(order.index, axes)) + 1
    outer = tuple(axis for axis in order[:end] if axis not in axes)
    batch = int(outer[:1] == (0,))
    inner = tuple(axis for axis in order if axis in axes)
    candidates.append((outer[:batch], outer[batch:], inner, order[end:]))
    return builder.select_groups([view], candidates)


def apply_expand(builder: Builder, value: Value, sizes: Dims) -> Value:
    dims = np.broadcast_shapes(value.dims, sizes)
    if isinstance(value, Constant):
        return value.rearrange(lambda array: np.broadcast_to(array, dims))
    view = require_view(elementwise.add_leading_axes(builder, value, len(dims)))
    axes = [axis for axis, size in enumerate(view.dims) if size != dims[axis]]
    if not axes:
        return view
    groups = select_spatial_groups(builder, view, axes)
    size = layout.get_grouped_shape(dims, groups)[1:3]
    fields = {"size": size, "coordinates": "asymmetric", "rounding": "down"}
    return builder.append_grouped("resize-nearest", [view], groups, dims, **fields)[1]


def apply_pad(
    builder: Builder,
    value: Value,
    widths: dict[int, tuple[int, int]],
    mode: str = "constant",
    filler: float = 0,
) -> View:
    """`widths` has the element counts before and after, by axis. A negative one crops."""
    crops = {
        axis: range(max(0, -before), value.dims[axis] + min(0, after))
        for axis, (before, after) in widths.items()
    }
    view = require_view(apply_slice(builder, value, crops))
    for axes in get_batches(view, [axis for axis, pair in widths.items() if max(pair) > 0]):
        groups, dims = builder.isolate_axes([view], axes), view.dims
        before, after = [0] * 4, [0] * 4
        for axis in axes:
            index = find_group(groups, axis)
            before[index], after[index] = (max(0, width) for width in widths[axis])
            if mode == "reflect" and max(widths[axis]) >= dims[axis]:
                raise UnsupportedError("its pads reflect more than once")
            dims = replace_size(dims, axis, before[index] + dims[axis] + after[index])
        fields = {"before": before, "after": after, "mode": mode}
        layer, view = builder.append_grouped("pad", [view], groups, dims, **fields)
        if mode == "constant":
            layer.fields["value"] = filler
    return view


def rearrange_blocks(
    builder: Builder, value: Value, block: int, *, to_space: bool, is_channel_major: bool = False
) -> Value:
    """Depth-to-space or its inverse. `is_channel_major` selects ONNX's CRD order."""
    if builder.channels_first:
        value = builder.transpose(value, (0, 2, 3, 1))
    n, h, w, c = value.dims
    split: Dims
    if to_space:
        c //= block**2
        split = (n, h, w, c, block, block) if is_channel_major else (n, h, w, block, block, c)
        dims = (n, h * block, w * block, c)
        order = (0, 1, 4, 2, 5, 3) if is_channel_major else (0, 1, 3, 2, 4, 5)
    else:
        split = (n, h // block, block, w // block, block, c)
        dims = (n, h // block, w // block, c * block**2)
        order = (0, 1, 3, 5, 2, 4) if is_channel_major else (0, 1, 3, 2, 4, 5)
    value = builder.reshape(builder.transpose(builder.reshape(value, split), order), dims)
    if isinstance(value, View):
        value = builder.materialize(value, layout.get_default_groups(4, channels_first=False))
    return builder.transpose(value, (0, 3, 1, 2)) if builder.channels_first else value
