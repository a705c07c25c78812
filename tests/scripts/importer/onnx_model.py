"""Builds ONNX files."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Model:
    """Operators are added in order. Inputs other than names become initializers."""

    def __init__(self, path, shape=(1, 3, 16, 16), dtype="f4", opset=17):
        self.path, self.shape, self.dtype, self.opset = path, shape, np.dtype(dtype), opset
        self.nodes, self.constants = [], []
        self.random = np.random.default_rng(0)
        self.input = helper.make_tensor_value_info(
            "image", helper.np_dtype_to_tensor_dtype(self.dtype), shape
        )

    def add(self, kind, name, *inputs, output_count=1, **attributes):
        names = [item if isinstance(item, str) else self.add_constant(item) for item in inputs]
        outputs = [f"out{len(self.nodes)}" + "+" * index for index in range(output_count)]
        self.nodes.append(helper.make_node(kind, names, outputs, name, **attributes))
        return outputs if output_count > 1 else outputs[0]

    def __getattr__(self, kind):
        """`model.Relu(x)` adds an unnamed operator."""
        return lambda *inputs, **attributes: self.add(kind, "", *inputs, **attributes)

    def add_constant(self, values, name=None):
        array = np.asarray(values, self.dtype if type(values) is float else None)
        self.constants.append(numpy_helper.from_array(array, name or f"c{len(self.constants)}"))
        return self.constants[-1].name

    def ones(self, *shape):
        return np.ones(shape, self.dtype)

    def draw(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(self.dtype)

    def conv(self, name, source, *shape, **attributes):
        return self.add("Conv", name, source, self.draw(*shape), self.draw(shape[0]), **attributes)

    def save(self, *extra_outputs, **options):
        names = (self.nodes[-1].output[0], *extra_outputs)
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "graph", [self.input], outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets), self.path, **options)
        return self.path
