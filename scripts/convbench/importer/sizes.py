"""Input shapes that the user gives, and the rules for operators that cannot adapt to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from convbench.display import printable, some
from convbench.errors import CommandError
from convbench.importer.graph import NETWORK_OPS, Dims, Graph, Layer

UNKNOWN_SHAPE = "its shape is not known before the model runs"


def describe_fixed_shape(operator_type: str, name: str) -> str:
    """Returns why the output of an operator has no shape after a change of the input's size."""
    return f"{operator_type} '{printable(name)}' does not adapt to this size of input"


def raise_unknown_shape(layer_name: str, cause: str) -> NoReturn:
    raise CommandError(
        f"the shape of '{printable(layer_name)}' is not known: {cause}. "
        "Export the model at that size, or import it at its own"
    )


def is_channels_first(dims: Sequence[int | None], default: bool) -> bool:
    """An image has at most four channels; `default` applies if that does not decide."""
    small_axes = [axis for axis in (1, 3) if len(dims) == 4 and 0 < (dims[axis] or 0) <= 4]
    return small_axes == [1] if len(small_axes) == 1 else default


def does_reshape_adapt(old: tuple[Dims, Dims], new: tuple[Dims, Dims], spatial: Dims) -> bool:
    """For a constant target. `old` and `new` are the input and output shapes at the two sizes.

    `spatial` has the target's height and width, which matter if it has four or more axes.
    """
    (old_source, old_result), (source, result) = old, new
    if math.prod(source) != math.prod(result):
        return False
    if source[1:] == old_source[1:]:  # only the batch size changed
        return result[1:] == old_result[1:]
    # A -1 must not move the change into the batch axis, or into only one spatial axis.
    moves_into_batch = old_result[:1] == old_source[:1] and result[:1] != source[:1]
    fixes_spatial_axis = len(result) >= 4 and max(spatial) > 1
    return not (result == old_result or moves_into_batch or fixes_spatial_axis)


@dataclass
class Sizes:
    """The values of --resolution, --shape and --batch."""

    resolution: tuple[int, int] | None = None
    shapes: dict[str, Dims] = field(default_factory=dict)
    batch: int | None = None

    def resolve_inputs(
        self, inputs: dict[str, list[int | None]], *, channels_first: bool
    ) -> dict[str, Dims]:
        """Fills open sizes. `channels_first` is the convention of the model's format."""
        dims = {name: list(sides) for name, sides in inputs.items()}
        for name, shape in self.shapes.items():
            key = name or next(iter(inputs), "")
            if key not in inputs:
                known = printable(some(list(inputs), 8))
                raise CommandError(f"--shape: it has no input '{name}', only {known}")
            if inputs[key] and len(inputs[key]) != len(shape):
                raise CommandError(f"--shape: input '{key}' has {len(inputs[key])} axes")
            dims[key] = list(shape)
        if self.resolution:
            images = {name: sides for name, sides in dims.items() if len(sides) == 4}
            if not images:
                raise CommandError("--resolution: no input has four axes; use --shape")
            old_size = None
            for name, sides in images.items():
                first = 2 if is_channels_first(sides, channels_first) else 1
                # A later image follows the first if it had the same size, as in a stereo pair.
                if old_size is None or (
                    sides[first : first + 2] == old_size and name not in self.shapes
                ):
                    old_size = sides[first : first + 2]
                    sides[first : first + 2] = self.resolution
        for name, sides in dims.items():
            if None in sides[1:]:
                text = "x".join(str(side or "?") for side in sides)
                hint = "--resolution HxW or " if len(sides) == 4 else ""
                raise CommandError(
                    f"input '{printable(name)}' has the open shape {text}; "
                    f"give {hint}--shape {printable(name)}=DxD..."
                )
        return {name: tuple(side or 1 for side in sides) for name, sides in dims.items()}


def is_batch_independent(layer: Layer, batch: int) -> bool:
    """Whether `layer` computes the same function of each of `batch` equal parts of axis n."""
    sizes = {tensor.shape.n for tensor in (*layer.inputs, layer.output)}
    if any(size % batch for size in sizes):
        return False
    if layer.op == "transpose":
        return bool(layer.fields["axes"][0] == 0)
    if layer.weights and not layer.bias and layer.weights.dims[0] > 1:
        return False
    return layer.op == "reshape" or len(sizes) == 1


def set_batch(graph: Graph, batch: int) -> None:
    """Scales axis n of every tensor, so constant reshape targets do not fix the batch size."""
    old_batch = next((port.dims[0] for port in graph.inputs if port.dims), 1)
    if batch == old_batch:
        return
    for layer in graph.layers:
        if layer.op in NETWORK_OPS and not is_batch_independent(layer, old_batch):
            layer.leave_out("it does not adapt to --batch; try --shape")
        layer.macs = layer.macs and layer.macs * batch // old_batch
    for tensor in {*graph.get_producers(), *(port.tensor for port in graph.inputs)}:
        tensor.shape = tensor.shape._replace(n=max(1, tensor.shape.n * batch // old_batch))
    for port in (*graph.inputs, *graph.outputs, *graph.model_tensors.values()):
        dims = list(port.dims or (1,))
        outermost = port.axes[0] if port.axes else 0
        dims[outermost] = max(1, dims[outermost] * batch // old_batch)
        port.dims = tuple(dims)
