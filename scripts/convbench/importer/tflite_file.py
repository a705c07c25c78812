"""The main graph of a TFLite file, as plain values."""

import math
import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tflite

from convbench.importer.external_data import MissingDataError, read_external_data
from convbench.importer.graph import MAX_ELEMENTS, Array, Constant, Dims, UnsupportedError

OPTIONS_CLASSES = {
    number: getattr(tflite, name)
    for name, number in vars(tflite.BuiltinOptions).items()
    if name.endswith("Options") and hasattr(tflite, name)
}
TYPE_NAMES = {
    number: name.lower() for name, number in vars(tflite.TensorType).items() if name.isupper()
}
STORED_TYPES = {"int4": "int8", "bfloat16": "float32"}  # after unpacking
INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}
# Indices of the fields that LiteRT's schema has, and the tflite package lacks.
TENSOR_EXTERNAL_BUFFER, MODEL_EXTERNAL_GROUPS, MODEL_EXTERNAL_BUFFERS = 10, 8, 9


@dataclass
class Tensor:
    name: str
    dims: Dims  # at the input size that the file was converted for
    open_axes: set[int]
    type_name: str
    scale: Array | None = None
    zero: Array | None = None
    quantized_axis: int = 0
    constant: Constant | None = None


@dataclass
class Operator:
    kind: str
    is_custom: bool
    inputs: list[int]  # -1 for one that is omitted
    outputs: list[int]
    options: Any  # a table of the schema, the bytes of a custom operator's options, or None


@dataclass
class Model:
    tensors: list[Tensor]
    operators: list[Operator]
    inputs: list[int]
    outputs: list[int]
    missing_cause: str  # of the first external tensor that could not be read


def read_integers(table: Any, name: str) -> list[int]:
    if getattr(table, f"{name}IsNone")():
        return []
    return list(getattr(table, f"{name}AsNumpy")().tolist())


def find_field(table: Any, index: int) -> int:
    """Returns the position of field `index` in the file, or 0 if `table` lacks it."""
    offset = table.Offset(4 + 2 * index)
    return int(offset and table.Pos + offset)


def read_number(table: Any, index: int, flags: Any = flatbuffers.number_types.Uint32Flags) -> int:
    position = find_field(table, index)
    return int(position and table.Get(flags, position))


def read_string(table: Any, index: int) -> str:
    position = find_field(table, index)
    return str(table.String(position).decode(errors="replace")) if position else ""


def read_tables(table: Any, index: int) -> list[Any]:
    if not (position := find_field(table, index)):
        return []
    start, length = table.Vector(position - table.Pos), table.VectorLen(position - table.Pos)
    positions = (table.Indirect(start + 4 * item) for item in range(length))
    return [flatbuffers.table.Table(table.Bytes, item) for item in positions]


def unpack_values(data: Array, type_name: str) -> Array:
    if type_name == "int4":  # the low nibble is first
        return (np.stack([data << 4, data], 1).view(np.int8) >> 4).ravel()
    if type_name == "bfloat16":
        return (data.view("<u2").astype(np.uint32) << 16).view(np.float32)
    return data.view(np.dtype(type_name).newbyteorder("<"))


def read_index_vector(table: Any, kind: int) -> Array:
    vector = INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.asarray(vector.ValuesAsNumpy(), np.int64)


def densify(values: Array, sparsity: Any, dims: Dims) -> Array:
    """Each level of the traversal is dense or compressed; levels past the rank are blocks."""
    order, block_axes = (read_integers(sparsity, key) for key in ("TraversalOrder", "BlockMap"))
    levels = [sparsity.DimMetadata(index) for index in range(len(order))]
    coordinates: list[Array] = []
    count = 1
    for level in levels:
        if level.Format() == tflite.DimensionType.DENSE:
            if count * level.DenseSize() > math.prod(dims):
                raise ValueError("a sparse tensor has more values than elements")
            repeats, indices = level.DenseSize(), np.tile(np.arange(level.DenseSize()), count)
        else:
            segments = read_index_vector(level.ArraySegments(), level.ArraySegmentsType())
            indices = read_index_vector(level.ArrayIndices(), level.ArrayIndicesType())
            repeats = np.diff(segments.clip(0, len(indices)))
        coordinates = [*(np.repeat(item, repeats) for item in coordinates), indices]
        count = len(indices)
    position = dict(zip(order, coordinates, strict=True))
    for block, axis in enumerate(block_axes, len(dims)):
        position[axis] = position[axis] * levels[order.index(block)].DenseSize() + position[block]
    dense = np.zeros(dims, values.dtype)
    dense[tuple(position[axis] for axis in range(len(dims)))] = values[:count]
    return dense


class ModelReader:
    def __init__(self, path: Path) -> None:
        """The file is mapped, and most constants are views of the mapping."""
        with path.open("rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.directory, self.root = path.parent, tflite.Model.GetRootAs(self.data, 0)
        buffers = read_tables(self.root._tab, MODEL_EXTERNAL_BUFFERS)
        self.external_buffers = {read_number(table, 0): table for table in buffers}
        self.external_groups = read_tables(self.root._tab, MODEL_EXTERNAL_GROUPS)
        self.missing_cause = ""

    def read_external_buffer(self, buffer_id: int, name: str) -> Array:
        """Its fields are id, group, offset, length and packing; a group's name is its file."""
        table = self.external_buffers.get(buffer_id)
        if not table or read_number(table, 1) >= len(self.external_groups):
            raise MissingDataError(f"the model does not name the file of tensor '{name}'")
        if (packing := read_string(table, 4)) not in ("", "unpacked"):
            raise MissingDataError(f"tensor '{name}' has the unknown packing '{packing}'")
        location = read_string(self.external_groups[read_number(table, 1)], 0)
        flags = flatbuffers.number_types.Uint64Flags
        offset, length = read_number(table, 2, flags), read_number(table, 3, flags)
        return np.frombuffer(
            read_external_data(self.directory, location, offset, length, name), "u1"
        )

    def read_bytes(self, table: Any, name: str) -> Array | None:
        """Returns None unless the tensor is a constant."""
        if buffer_id := read_number(table._tab, TENSOR_EXTERNAL_BUFFER):
            return self.read_external_buffer(buffer_id, name)
        buffer = self.root.Buffers(table.Buffer())
        if buffer.Size():  # the data follow the flatbuffer
            return np.frombuffer(self.data, np.uint8, buffer.Size(), buffer.Offset())
        return buffer.DataAsNumpy() if buffer.DataLength() else None

    def read_constant(self, table: Any, tensor: Tensor) -> Constant | None:
        dtype = STORED_TYPES.get(tensor.type_name, tensor.type_name)
        size = math.prod(tensor.dims)
        try:
            data = self.read_bytes(table, tensor.name)
            if data is None:
                return None if size else Constant(np.zeros(tensor.dims, np.int32), tensor.name)
            if dtype not in np.sctypeDict:
                raise MissingDataError(f"tensor '{tensor.name}' has the type {dtype}")
        except MissingDataError as error:
            self.missing_cause = self.missing_cause or str(error)
            return Constant.create_missing(tensor.dims, tensor.name, np.sctypeDict.get(dtype, "f4"))
        if size > MAX_ELEMENTS:
            raise UnsupportedError(f"a constant has more than {MAX_ELEMENTS:,} elements")
        values, sparsity = unpack_values(data, tensor.type_name), table.Sparsity()
        if sparsity:
            return Constant(densify(values, sparsity, tensor.dims), tensor.name)
        return Constant(values[:size].reshape(tensor.dims), tensor.name)

    def read_tensor(self, table: Any) -> Tensor:
        # The converter joins the names of all that it fused. The first is the tensor's own.
        name = (table.Name() or b"").decode(errors="replace").split(";")[0]
        signature = read_integers(table, "ShapeSignature")
        tensor = Tensor(
            name,
            tuple(read_integers(table, "Shape")),
            {axis for axis, size in enumerate(signature) if size < 0},
            TYPE_NAMES.get(table.Type(), f"number {table.Type()}"),
        )
        tensor.constant = constant = self.read_constant(table, tensor)
        parameters = table.Quantization()
        if parameters and constant and parameters.DetailsType():
            cause = f"tensor '{name}' has blockwise or custom quantisation"
            self.missing_cause = self.missing_cause or cause
        elif parameters and parameters.ScaleLength() and "int" in tensor.type_name:
            tensor.scale = scale = parameters.ScaleAsNumpy()
            tensor.zero = zero = np.array(read_integers(parameters, "ZeroPoint") or [0], np.int32)
            tensor.quantized_axis = axis = parameters.QuantizedDimension()
            tensor.constant = constant and constant.attach_scales(scale, zero, axis)
        return tensor


def read_kind(code: Any) -> tuple[str, bool]:
    """Returns the operator's name, and whether it is a custom one."""
    number = code.BuiltinCode()
    if number == tflite.BuiltinOperator.CUSTOM:
        return (code.CustomCode() or b"CUSTOM").decode(errors="replace"), True
    name = tflite.utils.BUILTIN_OPCODE2NAME.get(number)
    return name or f"operator {number}", name is None


def read_operator(operator: Any, kinds: list[tuple[str, bool]]) -> Operator:
    kind, is_custom = kinds[operator.OpcodeIndex()]
    table, options = operator.BuiltinOptions(), None
    if table and operator.BuiltinOptionsType() in OPTIONS_CLASSES:
        options = OPTIONS_CLASSES[operator.BuiltinOptionsType()]()
        options.Init(table.Bytes, table.Pos)
    elif operator.CustomOptionsLength():
        options = operator.CustomOptionsAsNumpy().tobytes()
    inputs, outputs = (read_integers(operator, key) for key in ("Inputs", "Outputs"))
    return Operator(kind, is_custom, inputs, outputs, options)


def load_model(path: Path) -> Model:
    reader = ModelReader(path)
    root, graph = reader.root, reader.root.Subgraphs(0)
    kinds = [read_kind(root.OperatorCodes(i)) for i in range(root.OperatorCodesLength())]
    return Model(
        [reader.read_tensor(graph.Tensors(i)) for i in range(graph.TensorsLength())],
        [read_operator(graph.Operators(i), kinds) for i in range(graph.OperatorsLength())],
        read_integers(graph, "Inputs"),
        read_integers(graph, "Outputs"),
        reader.missing_cause,
    )
