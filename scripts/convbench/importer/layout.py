"""Maps the model's tensors, of any rank, onto dense NHWC tensors.

A reshape or a transpose only changes a View. Elements move when an operator needs its operand in
a particular order, so a chain of any length costs the moves of its net permutation.
"""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from convbench.importer.graph import Dims, Groups, Shape, Tensor

# Axes may share a group only if their keys are equal. An axis without a key has size 1, and may
# be in any group.
AxisKeys = Mapping[int, Hashable]


class Factor(NamedTuple):
    """One digit of an index, and the distance in elements between its consecutive values."""

    size: int
    stride: int


class Move(NamedTuple):
    op: str
    fields: dict[str, Any]
    shape: Shape  # of its output


Factors = tuple[Factor, ...]


@dataclass(frozen=True)
class View:
    tensor: Tensor
    axes: tuple[Factors, ...]  # for each axis of the model's tensor, outermost factor first
    groups: Groups | None = None  # if known; it also locates the axes of size 1
    name: str = ""  # of the last reshape or transpose, for the layers that carry it out

    @property
    def dims(self) -> Dims:
        return tuple(math.prod(factor.size for factor in axis) for axis in self.axes)

    def get_factors(self, groups: Groups) -> Factors:
        return coalesce(factor for group in groups for axis in group for factor in self.axes[axis])


def coalesce(factors: Iterable[Factor]) -> Factors:
    """Returns the shortest equivalent list, which is unique."""
    merged: list[Factor] = []
    for size, stride in factors:
        if merged and merged[-1].stride == size * stride:
            merged[-1] = Factor(merged[-1].size * size, stride)
        elif size > 1:
            merged.append(Factor(size, stride))
    return tuple(merged)


def get_dense_factors(dims: Sequence[int]) -> list[Factor]:
    return [Factor(size, math.prod(dims[axis + 1 :])) for axis, size in enumerate(dims)]


def get_grouped_shape(dims: Dims, groups: Groups) -> Shape:
    return Shape(*(math.prod(dims[axis] for axis in group) for group in groups))


def create_view(tensor: Tensor, dims: Dims, groups: Groups) -> View:
    order = sum(groups, ())
    factors = dict(zip(order, get_dense_factors([dims[axis] for axis in order]), strict=True))
    return View(tensor, tuple(coalesce([factors[axis]]) for axis in range(len(dims))), groups)


def get_default_groups(rank: int, *, channels_first: bool) -> Groups:
    """A signal is an image of one row, and a vector is one pixel."""
    if rank < 2:
        return ((), (), (), tuple(range(rank)))
    spatial = tuple(range(2, rank) if channels_first else range(1, rank - 1))
    return ((0,), spatial[:-1], spatial[-1:], (1 if channels_first else rank - 1,))


def transpose_view(view: View, order: Sequence[int]) -> View:
    groups = view.groups and tuple(tuple(map(order.index, group)) for group in view.groups)
    return replace(view, axes=tuple(view.axes[axis] for axis in order), groups=groups)


def reshape_view(view: View, dims: Dims) -> View | None:
    """Returns None if an axis of `dims` would end inside a factor that it does not divide."""
    if dims == view.dims:
        return view
    pending = list(reversed(coalesce(itertools.chain(*view.axes))))
    axes = []
    for size in dims:
        axis = []
        while size > 1:
            factor = pending.pop()
            if factor.size > size and factor.size % size == 0:
                pending.append(Factor(factor.size // size, factor.stride))
                factor = Factor(size, factor.stride * pending[-1].size)
            elif size % factor.size:
                return None
            axis.append(factor)
            size //= factor.size
        axes.append(tuple(axis))
    return replace(view, axes=tuple(axes), groups=None)


def get_memory_orders(view: View) -> Iterator[Dims]:
    """Yields the axes from outermost to innermost: by their greatest stride, then by their least.

    The two differ only if axes are interleaved. An axis of size 1 follows its predecessor.
    """
    if view.groups:
        yield sum(view.groups, ())
        return
    for select in (max, min):
        strides = [math.inf]
        for axis in view.axes:
            strides.append(select((factor.stride for factor in axis), default=strides[-1]))
        yield tuple(sorted(range(len(view.axes)), key=lambda axis: -strides[axis + 1]))


def match_tensor_axes(view: View, keys: AxisKeys) -> Groups | None:
    """Returns the groups that `view.tensor` already has, if each is made of whole axes."""
    order, shape, dims = next(get_memory_orders(view)), view.tensor.shape, view.dims
    pending = [axis for axis in reversed(order) if dims[axis] > 1]
    groups: list[Dims] = [(), (), (), ()]
    for index, size in enumerate(shape):
        while pending and size % dims[pending[-1]] == 0:
            size //= dims[pending[-1]]
            groups[index] += (pending.pop(),)
        if size > 1:
            return None
    free = [index for index in (1, 2, 3) if shape[index] == 1]
    for axis in reversed(order):
        if dims[axis] == 1:
            index = free.pop() if axis in keys and axis and free else 0
            groups[index] = (axis, *groups[index])
    return tuple(groups)


def group_axes(order: Dims, keys: AxisKeys) -> Groups:
    """Keeps axis 0 in n where it can. The result has over four groups if `keys` requires that."""
    runs: list[Dims] = [(axis,) for axis in order]
    if len(order) > 4:
        keyed = (axis for axis in order if axis in keys)
        runs = [tuple(run) for _, run in itertools.groupby(keyed, keys.get)]
        if not runs or (order[0] not in keys and len(runs) < 4):
            runs.insert(0, ())
        runs[0] = (*(axis for axis in order if axis not in keys), *runs[0])
    leading = int(len(runs) > 1 and order[0] == 0)
    return (*runs[:leading], *[()] * (4 - len(runs)), *runs[leading:])


def list_groupings(view: View, keys: AxisKeys) -> list[Groups]:
    """Returns the groupings that respect `keys` and are closest to the memory order of `view`."""
    candidates = [view.groups, match_tensor_axes(view, keys)]
    candidates += [group_axes(order, keys) for order in get_memory_orders(view)]
    return [
        groups
        for groups in candidates
        if groups
        and len(groups) == 4
        and all(len({keys[axis] for axis in group if axis in keys}) <= 1 for group in groups)
    ]


def get_axis_keys(dims: Dims, isolated: Iterable[int] = ()) -> AxisKeys:
    """Returns keys that give each `isolated` axis a group of its own."""
    shared: dict[int, int | None] = {axis: None for axis, size in enumerate(dims) if size > 1}
    return shared | {axis: axis for axis in isolated}


def get_permuted_factors(dims: Sequence[int], order: Sequence[int]) -> Factors:
    factors = get_dense_factors(dims)
    return coalesce(factors[axis] for axis in order)


def list_direct_moves(
    source: Shape, target: Shape, groups: int
) -> Iterator[tuple[Factors, list[Move]]]:
    """Yields the permutations that have an operator of their own; `groups` is for a shuffle."""
    n, h, w, c = source
    if c % groups == 0:
        factors = get_permuted_factors((n * h * w, groups, c // groups), (0, 2, 1))
        yield factors, [Move("shuffle", {"groups": groups}, source)]
    block, depth = target.h // h, target.c
    if block > 1 and (n, h * block, w * block, c) == (*target[:3], depth * block**2):
        move = Move("depth-to-space", {"block": block}, target)
        yield get_permuted_factors((n, h, w, block, block, depth), (0, 1, 3, 2, 4, 5)), [move]
        factors = get_permuted_factors((n, h, w, depth, block, block), (0, 1, 4, 2, 5, 3))
        yield factors, [Move("shuffle", {"groups": depth}, source), move]
    block = h // target.h
    if block > 1 and (n, h, w) == (target.n, target.h * block, target.w * block):
        move = Move("space-to-depth", {"block": block}, target)
        dims = (n, target.h, block, target.w, block, c)
        yield get_permuted_factors(dims, (0, 1, 3, 2, 4, 5)), [move]
        factors = get_permuted_factors(dims, (0, 1, 3, 5, 2, 4))
        yield factors, [move, Move("shuffle", {"groups": block**2}, target)]
    for axes in itertools.permutations(range(4)):
        if axes[0] == 0 or n > 1:
            shape = Shape(*(source[axis] for axis in axes))
            yield get_permuted_factors(source, axes), [Move("transpose", {"axes": axes}, shape)]


def plan_transposes(factors: Factors) -> list[Move]:
    """Sorts any number of factors. No step moves n, so the plan holds for every batch size."""
    current = sorted(factors, key=lambda factor: -factor.stride)
    moves = []
    for start, factor in enumerate(factors):
        if current[start] == factor:
            continue
        middle = current.index(factor)
        runs = current[:start], current[start:middle], [factor], current[middle + 1 :]
        n, h, w, c = (math.prod(item.size for item in run) for run in runs)
        moves.append(Move("reshape", {}, Shape(n, h, w, c)))
        moves.append(Move("transpose", {"axes": (0, 2, 1, 3)}, Shape(n, w, h, c)))
        current.insert(start, current.pop(middle))
    return moves


def get_cost(moves: Sequence[Move]) -> int:
    """A reshape is at most a contiguous copy, so it counts less than a permutation."""
    return sum(math.prod(move.shape) * (1 if move.op == "reshape" else 3) for move in moves)


def plan_moves(view: View, groups: Groups) -> list[Move]:
    """Returns the layers that turn `view.tensor` into the tensor that has `groups`."""
    source, target = view.tensor.shape, get_grouped_shape(view.dims, groups)
    factors = view.get_factors(groups)

    def complete(moves: list[Move]) -> list[Move]:
        steps = [*moves, Move("reshape", {}, target)]
        shapes = [source, *(move.shape for move in moves)]
        pairs = zip(steps, shapes, strict=True)
        return [move for move, shape in pairs if move.op != "reshape" or move.shape != shape]

    if len(factors) <= 1:
        return complete([])
    direct = list_direct_moves(source, target, factors[-1].size)
    plans = [moves for found, moves in direct if found == factors]
    return min(map(complete, [*plans, plan_transposes(factors)]), key=get_cost)
