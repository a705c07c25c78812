"""Small models as network files with weights, and their results in NumPy's float64."""

import json
import struct
from dataclasses import dataclass

import numpy as np

STORED_TYPES = {"float32": "F32", "float16": "F16", "int8": "I8", "uint8": "U8", "int32": "I32"}


def encode_safetensors(tensors, edit_header=None):
    header, data = {"__metadata__": {"producer": "convbench"}}, b""
    for name, array in tensors.items():
        header[name] = {
            "dtype": STORED_TYPES[array.dtype.name],
            "shape": list(array.shape),
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    if edit_header:
        edit_header(header)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def convolve(images, weights, bias):
    """NHWC images and OHWI weights, with `same` padding and a stride of 1."""
    size = weights.shape[1]
    padded = np.pad(images.astype("f8"), [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))
    return np.einsum("nyxchw,ohwc->nyxo", windows, weights.astype("f8")) + bias


@dataclass
class Model:
    network: dict
    tensors: dict

    def write(self, directory):
        weights = directory / "model.convbench.safetensors"
        weights.write_bytes(encode_safetensors(self.tensors))
        path = directory / "model.json"
        file = {"format_version": 2, "name": "m", "whole": True, "weights": weights.name}
        path.write_text(json.dumps(file | self.network))
        return path

    def convolve(self, name, images):
        return convolve(images, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"])


def create_weights(random, **shapes):
    """Weights of a gain of about 1, for each layer's OHWI shape."""
    tensors = {}
    for name, shape in shapes.items():
        weights = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        tensors[f"{name}.weight"] = weights.astype("f4")
        tensors[f"{name}.bias"] = random.normal(0, 0.1, shape[0]).astype("f4")
    return tensors


def create_classifier():
    """Takes NCHW images of 3x8x6, and gives 10 probabilities."""
    random = np.random.default_rng(1)
    shapes = {"stem": (8, 3, 3, 3), "body": (8, 3, 3, 8), "fc": (10, 1, 1, 8)}
    network = {
        "inputs": [
            {
                "name": "image",
                "shape": [1, 8, 6, 3],
                "model_shape": [1, 3, 8, 6],
                "axes": [0, 2, 3, 1],
            }
        ],
        "outputs": [{"name": "classes", "layer": "softmax", "model_shape": [1, 10]}],
        "layers": [
            {"name": "stem", "out": 8, "k": 3, "act": "relu"},
            {"name": "body", "label": "features.1", "out": 8, "k": 3, "act": "relu"},
            {"name": "pool", "op": "pool"},
            {"name": "fc", "out": 10},
            {"name": "softmax", "op": "softmax"},
        ],
    }
    return Model(network, create_weights(random, **shapes))


def classify(model, images):
    features = np.maximum(model.convolve("stem", images.transpose(0, 2, 3, 1)), 0)
    features = np.maximum(model.convolve("body", features), 0)
    logits = model.convolve("fc", features.mean(axis=(1, 2), keepdims=True))[:, 0, 0]
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def create_images(count):
    """Each has a colour of its own, so that a classifier tells them apart."""
    random = np.random.default_rng(2)
    images = random.normal(size=(count, 3, 8, 6)) + 2 * random.normal(size=(count, 3, 1, 1))
    return images.astype("f4")


def run_model(build, model_path, *args, command="verify", inputs=(), expected=(), env=None):
    """Returns the finished process, and the report or None."""
    directory = model_path.parent
    for option, arrays in {"input": inputs, "expected": expected}.items():
        for index, array in enumerate(arrays):
            np.save(directory / f"{option}{index}.npy", array)
            args += (f"--{option}", directory / f"{option}{index}.npy")
    report = directory / "report.json"
    report.unlink(missing_ok=True)
    result = build.run(command, "--model", model_path, *args, "-o", report, env=env)
    return result, json.loads(report.read_text()) if report.exists() else None
