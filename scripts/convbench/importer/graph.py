"""What both readers produce: layers on dense NHWC tensors, in execution order."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Dims = tuple[int, ...]
Groups = tuple[Dims, ...]  # for each of n, h, w and c: the model's axes that it merges
Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
MAX_INPUTS = 8  # CB_MAX_INPUTS
MAX_OUTPUTS = 16  # CB_MAX_OUTPUTS
MAX_SIZE = 1 << 20  # of one axis
MAX_ELEMENTS = 1 << 28  # of one constant

CONVOLUTIONS = {"conv", "transposed-conv"}
BINARY_OPS = {"add", "subtract", "multiply", "minimum", "maximum", "prelu"}
CLAMPING_OPS = {*CONVOLUTIONS, *BINARY_OPS, "clamp"}
# Each output element is a copy of an input element, or padding.
COPYING_OPS = {
    *("reshape", "transpose", "shuffle", "depth-to-space", "space-to-depth", "slice", "pad"),
    *("maxpool", "resize-nearest"),
}
# Any other `op` is left out, unless a pattern replaces it.
NETWORK_OPS = {
    *CLAMPING_OPS,
    *COPYING_OPS,
    *("avgpool", "pool", "concat", "resize-bilinear", "softmax"),
    *("elu", "exp", "gelu", "hardsigmoid", "hardswish", "leaky-relu", "sigmoid", "silu", "tanh"),
}


class UnsupportedError(Exception):
    """Leaves out the operator that is being lowered. The message is the reason in the summary."""


class Shape(NamedTuple):
    n: int
    h: int
    w: int
    c: int


class Padding(NamedTuple):
    top: int = 0
    right: int = 0
    bottom: int = 0
    left: int = 0


@dataclass(frozen=True)
class Quantization:
    """Of an activation. Signed and unsigned types that hold the same real values compare equal."""

    scale: float
    offset: int  # the zero point minus the least value of the type
    bits: int
    is_signed: bool = field(compare=False)

    @classmethod
    def create(cls, scale: Array, zero: Array, dtype: np.dtype[Any]) -> "Quantization":
        if scale.size != 1:
            raise UnsupportedError("an activation has one scale per channel")
        if dtype.kind not in "iu":
            raise UnsupportedError(f"an activation has the type {dtype}")
        if not 0 < scale.item() < math.inf:
            raise ValueError(f"a scale is {scale.item()}")
        limits = np.iinfo(dtype)
        return cls(float(scale.item()), int(zero.item()) - limits.min, limits.bits, limits.min < 0)

    def get_zero(self, is_signed: bool) -> int:
        return self.offset - (is_signed << (self.bits - 1))


@dataclass(frozen=True, eq=False)
class Constant:
    """If it is quantised, `scale` and `zero` are broadcast to the shape of `values`."""

    values: Array
    name: str = ""
    scale: Array | None = None
    zero: Array | None = None
    is_missing: bool = False  # only the shape and the type are known

    @classmethod
    def create_missing(cls, dims: Dims, name: str, dtype: Any = np.float32) -> "Constant":
        """NaN keeps a float placeholder from matching any pattern."""
        if math.prod(dims) > MAX_ELEMENTS:
            raise UnsupportedError(f"a constant has more than {MAX_ELEMENTS:,} elements")
        filler = np.array(0, dtype) if np.dtype(dtype).kind in "iu" else np.float32("nan")
        return cls(np.broadcast_to(filler, dims), name, is_missing=True)

    @property
    def dims(self) -> Dims:
        return self.values.shape

    def attach_scales(self, scale: Array, zero: Array, axis: int) -> "Constant":
        """`scale` and `zero` have one element, one per index of `axis`, or one per value."""

        def broadcast(array: Array) -> Array:
            if array.shape == self.dims:
                return array
            dims = [1] * len(self.dims)
            if array.size > 1:
                dims[axis if len(dims) > 1 else 0] = array.size
            return np.broadcast_to(array.reshape(dims), self.dims)

        return replace(self, scale=broadcast(scale.astype(np.float32)), zero=broadcast(zero))

    def rearrange(self, function: Callable[[Array], Array]) -> "Constant":
        """Applies a `function` that only moves, drops or repeats elements."""
        scale, zero = (None if item is None else function(item) for item in (self.scale, self.zero))
        return replace(self, values=np.asarray(function(self.values)), scale=scale, zero=zero)

    def to_real(self) -> Array:
        values = self.values.astype(np.float32, copy=False)
        if self.scale is None or self.zero is None:
            return values
        return np.asarray((values - self.zero.astype(np.float32)) * self.scale)


@dataclass(eq=False)
class Tensor:
    shape: Shape
    quantization: Quantization | None = None


@dataclass(eq=False)
class Layer:
    name: str
    source_type: str  # the operator's type in the model
    op: str  # as in a network file; empty if it is left out
    inputs: list[Tensor]
    outputs: list[Tensor]
    fields: dict[str, Any] = field(default_factory=dict)  # other keys of the network file
    bounds: Bounds = UNBOUNDED  # applied last
    weights: Constant | None = None  # [out, kh, kw, in / groups], or an operand's [n, h, w, c]
    bias: Constant | None = None
    macs: int | None = 0  # None if it has an unknown number
    reason: str = ""  # for leaving it out, where its type does not say

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def leave_out(self, reason: str) -> None:
        self.op, self.reason = "", reason


@dataclass
class Port:
    """An input or an output: `tensor` holds the model's array with its axes in `axes` order."""

    name: str
    tensor: Tensor
    dims: Dims
    groups: Groups

    @property
    def axes(self) -> Dims:
        return sum(self.groups, ())


@dataclass
class Graph:
    layers: list[Layer] = field(default_factory=list)
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    postprocessing: list[Layer] = field(default_factory=list)  # left out, after `outputs`
    model_tensors: dict[Tensor, Port] = field(default_factory=dict)  # candidates for `outputs`
    dtype: str = ""  # of a quantised model
    missing_weights: str = ""  # why the weights are not available
    notes: list[str] = field(default_factory=list)  # for the summary

    def get_readers(self) -> dict[Tensor, list[Layer | None]]:
        """None stands for the model's caller."""
        readers: dict[Tensor, list[Layer | None]] = defaultdict(list)
        for layer in self.layers:
            for tensor in layer.inputs:
                readers[tensor].append(layer)
        for port in self.outputs:
            readers[port.tensor].append(None)
        return readers

    def get_producers(self) -> dict[Tensor, Layer]:
        return {tensor: layer for layer in self.layers for tensor in layer.outputs}

    def remove_dead_layers(self) -> None:
        """A layer without outputs has a side effect, and stays."""
        live_tensors, live_layers = {port.tensor for port in self.outputs}, []
        for layer in reversed(self.layers):
            if not layer.outputs or not live_tensors.isdisjoint(layer.outputs):
                live_tensors.update(layer.inputs)
                live_layers.append(layer)
        self.layers = live_layers[::-1]
