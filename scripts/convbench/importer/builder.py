"""Appends the layers for one operator of the model at a time, and tracks tensor layouts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from convbench.importer import layout
from convbench.importer.graph import (
    COPYING_OPS,
    Constant,
    Dims,
    Graph,
    Groups,
    Layer,
    Port,
    Quantization,
    Shape,
    Tensor,
    UnsupportedError,
)
from convbench.importer.layout import View
from convbench.importer.sizes import UNKNOWN_SHAPE, is_channels_first

Value = View | Constant


@dataclass
class Unknown:
    """The output of a left-out operator, if its shape is not known or is empty."""

    tensor: Tensor
    cause: str = ""  # set if a change of the input's size lost the shape


@dataclass
class Origin:
    """The operator that gave `result`, on the model's axes."""

    kind: str
    operands: list[View]
    result: View
    axes: Sequence[int] = ()  # of a reduction


def require_value(value: Value | Unknown) -> Value:
    if isinstance(value, Unknown):
        raise UnsupportedError(value.cause or UNKNOWN_SHAPE)
    return value


def require_view(value: Value) -> View:
    if not isinstance(value, View):
        raise UnsupportedError("its data input is a constant")
    return value


def get_numbers(value: Value, role: str) -> list[Any]:
    """Returns the elements of an operator's parameter; `role` names it in the reason."""
    if not isinstance(value, Constant) or value.is_missing:
        raise UnsupportedError(f"its input '{role}' is not known before the model runs")
    return list((value.values if value.scale is None else value.to_real()).ravel().tolist())


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def is_interleaved(view: View) -> bool:
    return any(len(axis) > 1 for axis in view.axes)


def create_port(name: str, view: View) -> Port:
    return Port(name, view.tensor, view.dims, (next(layout.get_memory_orders(view)),))


class Builder:
    def __init__(self, *, channels_first: bool) -> None:
        """`channels_first` is the convention of the model's format."""
        self.graph = Graph()
        self.channels_first = channels_first
        self.name = self.source_type = ""  # of the operator that is being lowered
        self.origins: dict[Tensor, Origin] = {}
        self._arranged: dict[tuple[Tensor, layout.Factors, Shape], Tensor] = {}

    def append(self, op: str, inputs: list[Tensor], shape: Shape, **fields: Any) -> Layer:
        if min(shape) < 1:
            raise UnsupportedError("its output is empty")
        output = Tensor(shape, inputs[0].quantization if op in COPYING_OPS else None)
        self.graph.layers.append(Layer(self.name, self.source_type, op, inputs, [output], fields))
        return self.graph.layers[-1]

    def append_grouped(
        self, op: str, views: Sequence[View], grouping: Groups, dims: Dims, **fields: Any
    ) -> tuple[Layer, View]:
        """Appends a layer whose inputs and output have `grouping`; the output has `dims`."""
        inputs = [self.arrange(view, grouping) for view in views]
        layer = self.append(op, inputs, layout.get_grouped_shape(dims, grouping), **fields)
        result = layout.create_view(layer.output, dims, grouping)
        self.origins[layer.output] = Origin(op, list(views), result)
        return layer, result

    def append_elementwise(self, op: str, view: View, **fields: Any) -> tuple[Layer, View]:
        layer = self.append(op, [view.tensor], view.tensor.shape, **fields)
        result = replace(view, tensor=layer.output)
        self.origins[layer.output] = Origin(op, [view], result)
        return layer, result

    def arrange(self, view: View, groups: Groups) -> Tensor:
        """Returns the tensor of `view` that has `groups`. Its readers share the moves."""
        key = view.tensor, view.get_factors(groups), layout.get_grouped_shape(view.dims, groups)
        if key not in self._arranged:
            tensor = view.tensor
            for move in layout.plan_moves(view, groups):
                layer = self.append(move.op, [tensor], move.shape, **move.fields)
                layer.name, tensor = view.name or f"{self.name}/{move.op}", layer.output
            self._arranged[key] = tensor
        return self._arranged[key]

    def materialize(self, view: View, groups: Groups) -> View:
        return layout.create_view(self.arrange(view, groups), view.dims, groups)

    @staticmethod
    def select_groups(views: Sequence[View], candidates: Iterable[Groups]) -> Groups:
        """Returns the first of the `candidates` that need the fewest moves."""
        costs = {
            groups: sum(layout.get_cost(layout.plan_moves(view, groups)) for view in views)
            for groups in dict.fromkeys(candidates)
        }
        if not costs:
            raise UnsupportedError("it needs more than four axes")
        return min(costs, key=costs.__getitem__)

    def isolate_axes(self, views: Sequence[View], axes: Iterable[int]) -> Groups:
        """Returns groups in which each of `axes` is alone."""
        keys = layout.get_axis_keys(views[0].dims, axes)
        leaders = views[:2]
        return self.select_groups(
            views, (groups for view in leaders for groups in layout.list_groupings(view, keys))
        )

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        order = [normalize_axis(axis, len(order)) for axis in order]
        if sorted(order) != list(range(len(value.dims))):
            raise ValueError(f"{order} is not a permutation of {len(value.dims)} axes")
        if isinstance(value, Constant):
            return value.rearrange(lambda array: array.transpose(order))
        return replace(layout.transpose_view(value, order), name=self.name)

    def reshape(self, value: Value, sizes: Sequence[int]) -> Value:
        dims = tuple(sizes)
        if math.prod(dims) != math.prod(value.dims) or min(dims, default=0) < 0:
            raise UnsupportedError(f"its input {list(value.dims)} does not fit {list(dims)}")
        if isinstance(value, Constant):
            return value.rearrange(lambda array: array.reshape(dims))
        if reshaped := layout.reshape_view(value, dims):
            return replace(reshaped, name=self.name)
        groups = layout.get_default_groups(len(value.dims), channels_first=False)
        return self.reshape(self.materialize(replace(value, name=self.name), groups), dims)

    def quantize(self, view: View, quantization: Quantization) -> View:
        """Sets the scale of the tensor of `view`, or requantises it if it has another."""
        if view.tensor.quantization not in (None, quantization):
            view = self.append_elementwise("clamp", view)[1]
        view.tensor.quantization = quantization
        return view

    def create_source(self, dims: Dims | None, *, channels_first: bool) -> View | Unknown:
        if dims is None or min(dims, default=1) < 1:
            return Unknown(Tensor(Shape(1, 1, 1, 1)))
        groups = layout.get_default_groups(len(dims), channels_first=channels_first)
        return layout.create_view(Tensor(layout.get_grouped_shape(dims, groups)), dims, groups)

    def add_input(self, name: str, dims: Dims) -> View | Unknown:
        channels_first = len(dims) in (3, 4) and is_channels_first(dims, self.channels_first)
        view = self.create_source(dims, channels_first=channels_first)
        if isinstance(view, View) and view.groups:
            self.graph.inputs.append(Port(name, view.tensor, dims, view.groups))
        return view

    def add_output(self, name: str, value: Value | Unknown | None) -> None:
        """Gives the output a tensor of its own, with no interleaved axes. None is a constant."""
        self.name = name
        if value is None or isinstance(value, Constant):
            self.graph.notes.append(f"The output '{name}' is a constant, and is omitted.")
            return
        if isinstance(value, Unknown):
            self.graph.outputs.append(Port(name, value.tensor, (), ()))
            return
        if is_interleaved(value):
            value = self.materialize(value, self.isolate_axes([value], ()))
        tensor = value.tensor
        if any(port.tensor is tensor for port in (*self.graph.inputs, *self.graph.outputs)):
            tensor = self.append("reshape", [tensor], tensor.shape).output
        self.graph.outputs.append(create_port(name, replace(value, tensor=tensor)))

    def record_tensor(self, name: str, value: Value | Unknown) -> None:
        """Keeps the model's name and axes of an intermediate tensor that could be an output."""
        if isinstance(value, View) and not is_interleaved(value):
            self.graph.model_tensors[value.tensor] = create_port(name, value)

    def leave_out(
        self,
        inputs: Sequence[Value | Unknown],
        output_dims: Sequence[Dims | None],
        reason: str,
        macs: int | None,
    ) -> list[View | Unknown]:
        """Records the current operator as left out, and returns its outputs."""
        first = inputs[0] if inputs else None
        outputs = [
            replace(first, tensor=Tensor(first.tensor.shape))
            if isinstance(first, View) and first.dims == dims
            else self.create_source(
                dims, channels_first=self.channels_first and len(dims or ()) == 4
            )
            for dims in output_dims
        ]
        sources = [value.tensor for value in inputs if not isinstance(value, Constant)]
        results = [value.tensor for value in outputs]
        layer = Layer(self.name, self.source_type, "", sources, results, macs=macs, reason=reason)
        self.graph.layers.append(layer)
        return outputs

    def require_weights(self, value: Value, name: str) -> Constant:
        """Weights that the caller supplies at run time count as missing."""
        if isinstance(value, Constant):
            return value
        if not any(port.tensor is value.tensor for port in self.graph.inputs):
            raise UnsupportedError("its weights are computed while the model runs")
        self.graph.missing_weights = f"'{name}' is an input of the model"
        return Constant.create_missing(value.dims, name)
