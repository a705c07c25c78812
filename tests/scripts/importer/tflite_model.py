"""Builds TFLite files."""

import flatbuffers
import numpy as np
import tflite

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int8": 9}
SAME, VALID = tflite.Padding.SAME, tflite.Padding.VALID


class Model:
    def __init__(self, shape, signature=None, quantization=None):
        self.builder = flatbuffers.Builder()
        self.buffers, self.tensors, self.operators, self.codes = (
            [self.create_table("Buffer")],
            [],
            [],
            [],
        )
        self.random = np.random.default_rng(0)
        self.add_tensor(
            "image",
            shape,
            quantization,
            **({"ShapeSignature": self.create_integers(signature)} if signature else {}),
        )

    def create_table(self, kind, **fields):
        getattr(tflite, f"{kind}Start")(self.builder)
        for key, value in fields.items():
            getattr(tflite, f"{kind}Add{key}")(self.builder, value)
        return getattr(tflite, f"{kind}End")(self.builder)

    def create_integers(self, values):
        return self.builder.CreateNumpyVector(np.array(values, "i4"))

    def create_tables(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def add_tensor(self, name, shape, quantization=None, **fields):
        """`quantization` is (type, scale or scales, zero point)."""
        if quantization:
            dtype, scale, zero = quantization
            scales = np.array(scale, "f4").ravel()
            fields["Type"] = TYPES[dtype]
            fields["Quantization"] = self.create_table(
                "QuantizationParameters",
                Scale=self.builder.CreateNumpyVector(scales),
                ZeroPoint=self.builder.CreateNumpyVector(np.full(len(scales), zero, "i8")),
            )
        self.tensors.append(
            self.create_table(
                "Tensor",
                Name=self.builder.CreateString(name),
                Shape=self.create_integers(shape),
                **fields,
            )
        )
        return len(self.tensors) - 1

    def constant(self, values, quantization=None):
        """A list becomes int32, and a Python float becomes float32."""
        array = np.asarray(values, {list: "i4", int: "i4", float: "f4"}.get(type(values)))
        self.buffers.append(
            self.create_table("Buffer", Data=self.builder.CreateByteVector(array.tobytes()))
        )
        return self.add_tensor(
            "",
            array.shape,
            quantization,
            Type=TYPES[array.dtype.name],
            Buffer=len(self.buffers) - 1,
        )

    def weights(self, dtype, *shape):
        stored = self.constant(self.random.uniform(-2, 2, shape).astype(dtype))
        return self.add("DEQUANTIZE", "", shape, [stored]) if dtype == "f2" else stored

    def add(self, kind, name, shape, inputs, options=None, quantization=None, **fields):
        """Integers in `inputs` are tensor indices; other items become constants."""
        inputs = [item if isinstance(item, int) else self.constant(item) for item in inputs]
        number = getattr(tflite.BuiltinOperator, kind)
        self.codes.append(
            self.create_table(
                "OperatorCode", BuiltinCode=number, DeprecatedBuiltinCode=min(number, 127)
            )
        )
        output = self.add_tensor(name, shape, quantization)
        extra = {}
        if options:
            extra = {
                "BuiltinOptionsType": getattr(tflite.BuiltinOptions, options),
                "BuiltinOptions": self.create_table(options, **fields),
            }
        self.operators.append(
            self.create_table(
                "Operator",
                OpcodeIndex=len(self.codes) - 1,
                Inputs=self.create_integers(inputs),
                Outputs=self.create_integers([output]),
                **extra,
            )
        )
        return output

    def conv(self, name, shape, source, weights, bias=-1, **fields):
        return self.add(
            "CONV_2D",
            name,
            shape,
            [source, weights, bias],
            "Conv2DOptions",
            **{"StrideH": 1, "StrideW": 1, **fields},
        )

    def save(self, directory):
        graph = self.create_table(
            "SubGraph",
            Tensors=self.create_tables(self.tensors),
            Operators=self.create_tables(self.operators),
            Inputs=self.create_integers([0]),
            Outputs=self.create_integers([len(self.tensors) - 1]),
        )
        root = self.create_table(
            "Model",
            Version=3,
            OperatorCodes=self.create_tables(self.codes),
            Subgraphs=self.create_tables([graph]),
            Buffers=self.create_tables(self.buffers),
        )
        self.builder.Finish(root, b"TFL3")
        path = directory / "model.tflite"
        path.write_bytes(self.builder.Output())
        return path
