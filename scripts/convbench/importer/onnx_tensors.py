"""The shapes of an ONNX graph's tensors, and which of them are constants.

ONNX's own inference is called node by node. That never copies the weights, and lets us evaluate
in between the arithmetic on shapes that exporters put before Pad, Reshape and Resize.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convbench.importer.graph import MAX_ELEMENTS, Array, Dims
from convbench.importer.onnx_constants import Constants
from convbench.importer.sizes import describe_fixed_shape, does_reshape_adapt

SMALL = 64  # elements: enough for any list of axes, sizes or paddings
OWN_DOMAINS = ("", "ai.onnx")
# Besides Reshape, these may take the size of their output from a constant or an attribute.
SIZED_OPERATORS = {
    *("CenterCropPad", "Col2Im", "ConvTranspose", "Expand", "GridSample", "MaxUnpool", "Resize"),
    *("Slice", "Tile", "Upsample"),
}

# ONNX Runtime's operators: the standard one of the same shape, and the inputs that it takes.
STANDARD_EQUIVALENTS = {
    "FusedConv": ("Conv", slice(0, 3)),
    "FusedGemm": ("Gemm", slice(0, 3)),
    "QGemm": ("Gemm", slice(0, 4, 3)),
    "QLinearAdd": ("Add", slice(0, 4, 3)),
    "QLinearMul": ("Mul", slice(0, 4, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", slice(0, 1)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", slice(0, 1)),
    "QLinearLeakyRelu": ("LeakyRelu", slice(0, 1)),
    "QLinearSigmoid": ("Sigmoid", slice(0, 1)),
    "QLinearSoftmax": ("Softmax", slice(0, 1)),
    "Gelu": ("Erf", slice(0, 1)),
    "QuantizeLinear": ("Identity", slice(0, 1)),
    "DequantizeLinear": ("Identity", slice(0, 1)),
}


def get_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def get_fixed_dims(kind: onnx.TypeProto) -> Dims | None:
    dims = tuple(
        dim.dim_value if dim.HasField("dim_value") else -1 for dim in kind.tensor_type.shape.dim
    )
    return dims if kind.tensor_type.HasField("shape") and min(dims, default=0) >= 0 else None


def get_standard_form(node: onnx.NodeProto) -> tuple[str, list[str]]:
    """The operator's type and inputs. The type is empty if ONNX has nothing like it."""
    if node.domain in OWN_DOMAINS:
        return node.op_type, list(node.input)
    if (
        node.domain == "com.microsoft"
        and node.op_type in STANDARD_EQUIVALENTS
        and not get_attributes(node).get("channels_last")
    ):
        kind, taken = STANDARD_EQUIVALENTS[node.op_type]
        return kind, list(node.input[taken])
    return "", list(node.input)


class Tensors:
    def __init__(
        self,
        model: onnx.ModelProto,
        directory: Path,
        inputs: dict[str, Dims],
        original: "Tensors | None" = None,
    ) -> None:
        """`original` has the shapes at the declared input sizes, if `inputs` differs from those."""
        self.original = original
        self.unknown_causes: dict[str, str] = {}  # by tensor: the operator that lost its shape
        graph = model.graph
        self.opsets = list(model.opset_import)
        self.version = next((item.version for item in self.opsets if item.domain in OWN_DOMAINS), 1)
        self.dims: dict[str, Dims] = {}
        self.element: dict[str, int] = {}
        self.nodes: list[onnx.NodeProto] = []  # without the branches that are never taken
        self.data = Constants(directory, self.opsets)
        self.values: dict[str, onnx.TensorProto] = {}  # the small constants, for inference
        self.constants = {""}  # the name of an input that is left out
        self.shape_derived: set[str] = set()  # constants that depend on a tensor's shape
        self.stale_declarations: set[str] = set()
        self.declared = {
            item.name: item.type for item in (*graph.value_info, *graph.output) if not original
        }
        for item in graph.input:
            if item.name in inputs:
                self.dims[item.name] = inputs[item.name]
                self.element[item.name] = item.type.tensor_type.elem_type
        self.visit_graph(graph)

    def get_small_value(self, name: str) -> Any:
        """Returns an array, or None."""
        return self.data.get_array(name) if name in self.values else None

    def add_constant(self, name: str, tensor: onnx.TensorProto) -> None:
        self.data.stored[name] = tensor
        self.declare_constant(name, tuple(tensor.dims), tensor.data_type)

    def add_array(self, name: str, array: Array) -> None:
        self.data.arrays[name] = array
        self.declare_constant(name, array.shape, helper.np_dtype_to_tensor_dtype(array.dtype))

    def declare_constant(self, name: str, dims: Dims, element: int) -> None:
        self.constants.add(name)
        self.dims[name], self.element[name] = dims, element
        if math.prod(dims) <= SMALL and (array := self.data.get_array(name)) is not None:
            self.values[name] = numpy_helper.from_array(array)

    def visit_graph(self, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            self.add_constant(tensor.name, tensor)
        for sparse in graph.sparse_initializer:
            self.data.stored[sparse.values.name] = sparse
            self.declare_constant(sparse.values.name, tuple(sparse.dims), sparse.values.data_type)
        for node in graph.node:
            self.visit(node)

    def visit_branch(self, node: onnx.NodeProto) -> None:
        """TorchScript guards a squeeze with an If whose condition is only shape arithmetic."""
        key = "then_branch" if self.get_small_value(node.input[0]).item() else "else_branch"
        branch = get_attributes(node)[key]
        self.visit_graph(branch)
        for inner, name in zip(branch.output, node.output, strict=True):
            self.visit(helper.make_node("Identity", [inner.name], [name]))

    def visit(self, node: onnx.NodeProto) -> None:
        kind, inputs = get_standard_form(node)
        if kind == "If" and inputs[0] in self.values:
            self.visit_branch(node)
            return
        if kind == "CastLike" and inputs[1] in self.element:
            element = self.element[inputs[1]]
            self.visit(helper.make_node("Cast", inputs[:1], node.output, node.name, to=element))
            return
        self.nodes.append(node)
        if kind == "Constant" and node.attribute[0].name == "value":
            self.add_constant(node.output[0], node.attribute[0].t)
            return
        if kind in ("Shape", "Size") and inputs[0] in self.dims:
            span = get_attributes(node)
            sides = self.dims[inputs[0]][span.get("start") : span.get("end")]
            result = sides if kind == "Shape" else math.prod(sides)
            self.add_array(node.output[0], np.array(result, np.int64))
            self.shape_derived.add(node.output[0])
            return
        if kind in ("AveragePool", "MaxPool"):
            self.resize_global_window(node)
        inferred = self.infer(node, kind, inputs)
        self.discard_stale_declarations(inferred)
        for name in filter(None, node.output):
            for found in filter(None, (inferred.get(name), self.declared.get(name))):
                if (dims := get_fixed_dims(found)) is not None:
                    self.dims[name] = dims
                    self.element[name] = found.tensor_type.elem_type
                    break
        if cause := self.find_unknown_cause(node, kind, inputs):
            for name in filter(None, node.output):
                self.dims.pop(name, None)
                self.unknown_causes[name] = cause
        has_body = any(item.HasField("g") for item in node.attribute)
        is_deterministic = kind and not kind.startswith(("Random", "Bernoulli", "Multinomial"))
        if is_deterministic and not has_body and self.constants.issuperset(inputs):
            self.constants.update(node.output)
            if not self.shape_derived.isdisjoint(inputs):
                self.shape_derived.update(node.output)
            self.add_computed_constants(node)
        elif kind == "DynamicQuantizeLinear":
            # The activation stays in float, which is a scale of 1 and a zero point of 0.
            self.add_array(node.output[1], np.ones((), np.float32))
            self.add_array(node.output[2], np.zeros((), np.uint8))

    def resize_global_window(self, node: onnx.NodeProto) -> None:
        """A pooling window that covered the whole input at the declared size still covers it."""
        if not self.original or node.input[0] not in self.dims:
            return
        old_input, old_output = (
            self.original.dims.get(name, ())[2:] for name in (node.input[0], node.output[0])
        )
        for item in node.attribute:
            is_whole_window = item.name == "kernel_shape" and tuple(item.ints) == old_input
            if is_whole_window and math.prod(old_output) == 1:
                item.ints[:] = self.dims[node.input[0]][2:]

    def discard_stale_declarations(self, inferred: dict[str, onnx.TypeProto]) -> None:
        """A model whose input was made dynamic after the export keeps the old `value_info`."""
        for name in inferred.keys() & self.declared.keys():
            actual, declared = get_fixed_dims(inferred[name]), get_fixed_dims(self.declared[name])
            if actual and declared and actual[1:] != declared[1:]:
                self.stale_declarations = {
                    key for key, kind in self.declared.items() if get_fixed_dims(kind)
                }
                self.declared = {}
                return

    def find_unknown_cause(self, node: onnx.NodeProto, kind: str, inputs: list[str]) -> str:
        """Returns why the shape of `node`'s output is invalid at this input size, or ""."""
        for name in inputs:
            if name in self.unknown_causes:
                return self.unknown_causes[name]
        output = next(iter(node.output), "")
        if output not in self.dims:
            had_shape = self.original and output in self.original.dims
            is_valid = not (had_shape or output in self.stale_declarations)
        elif kind == "Reshape" and inputs[0] in self.dims:
            is_valid = self.is_reshape_valid(inputs, output)
        elif kind in SIZED_OPERATORS:
            is_valid = not self.keeps_old_size(kind, inputs, output)
        else:
            is_valid = True
        return "" if is_valid else describe_fixed_shape(str(node.op_type), str(node.name or output))

    def keeps_old_size(self, kind: str, inputs: list[str], output: str) -> bool:
        """Whether a constant holds the spatial size of `output`, which should have changed."""
        size, source = self.dims[output][2:], inputs[0]
        if not self.original or not self.shape_derived.isdisjoint(inputs):
            return False
        old_dims = self.original.dims
        if math.prod(size) == 1 or size != old_dims.get(output, ())[2:]:
            return False
        if self.constants.issuperset(inputs) or self.is_subsampling(kind, inputs):
            return False
        if math.prod(self.dims.get(source, ())[2:]) == 1:
            # A pooled tensor is broadcast back to the size of an earlier one.
            earlier = (name for name in reversed(self.dims) if name not in self.constants)
            source = next(
                (name for name in earlier if name != output and old_dims.get(name, ())[2:] == size),
                source,
            )
        return self.dims.get(source, ())[2:] != old_dims.get(source, ())[2:]

    def is_subsampling(self, kind: str, inputs: list[str]) -> bool:
        """Whether a step or a scale maps several input sizes to one output size."""
        if kind == "Slice" and any(inputs[4:]):
            steps = self.get_small_value(inputs[4])
            return steps is not None and bool((abs(steps) > 1).any())
        if kind == "Resize" and not any(inputs[3:]):
            scales = self.get_small_value(inputs[min(2, len(inputs) - 1)])
            return scales is not None and bool((scales < 1).any())
        return False

    def has_fixed_target(self, source: str, target: str) -> bool:
        """Whether the input size changed the shape of `source` but not the value of `target`."""
        original = self.original
        return (
            original is not None
            and original.dims.get(source) != self.dims.get(source)
            and target in self.values
            and np.array_equal(original.get_small_value(target), self.get_small_value(target))
        )

    def is_reshape_valid(self, inputs: list[str], output: str) -> bool:
        """ONNX's inference takes a constant target as it is, even with another element count."""
        source, result = self.dims[inputs[0]], self.dims[output]
        if not (self.original and any(inputs[1:]) and self.has_fixed_target(inputs[0], inputs[1])):
            return math.prod(source) == math.prod(result)
        old = self.original.dims.get(inputs[0], ()), self.original.dims.get(output, ())
        return does_reshape_adapt(old, (source, result), self.get_small_value(inputs[1])[-2:])

    def infer(
        self, node: onnx.NodeProto, kind: str, inputs: list[str]
    ) -> dict[str, onnx.TypeProto]:
        given = list(filter(None, inputs))
        if not onnx.defs.has(kind, self.version) or not all(name in self.dims for name in given):
            return {}
        # Before version 22, inference kept a last window that lies in the padding; runtimes do not.
        is_pool = kind in ("AveragePool", "MaxPool")
        schema = onnx.defs.get_schema(kind, max(self.version, 22) if is_pool else self.version)
        element = {name: self.element[name] for name in given}
        is_extension = node.domain not in OWN_DOMAINS
        if is_extension:
            kept = {
                key: value
                for key, value in get_attributes(node).items()
                if key in schema.attributes
            }
            node = helper.make_node(kind, inputs, node.output, **kept)
            element = dict.fromkeys(given, onnx.TensorProto.FLOAT)
        types = {
            name: helper.make_tensor_type_proto(element[name], self.dims[name]) for name in given
        }
        values = {name: self.values[name] for name in given if name in self.values}
        try:
            found = onnx.shape_inference.infer_node_outputs(
                schema, node, types, values, opset_imports=self.opsets
            )
        except (
            onnx.shape_inference.InferenceError,
            onnx.checker.ValidationError,
            KeyError,
            ValueError,
        ):
            return {}
        if is_extension and node.output[0] in found:
            found[node.output[0]].tensor_type.elem_type = self.element[inputs[0]]
        return found

    def add_computed_constants(self, node: onnx.NodeProto) -> None:
        """Evaluates the outputs that inference may need; the others wait until they are used."""
        for name in filter(None, node.output):
            size = math.prod(self.dims.get(name, ()))
            if size > MAX_ELEMENTS or name in self.unknown_causes:
                continue
            self.data.producers[name] = node
            is_needed = size <= SMALL and node.op_type != "DequantizeLinear"
            if is_needed and (array := self.data.get_array(name)) is not None:
                self.add_array(name, array)
