"""The safetensors file that holds the weights of a network."""

import json
import struct
from pathlib import Path

import numpy as np

from convbench.errors import CommandError
from convbench.importer.graph import Array

SUFFIX = ".convbench.safetensors"
METADATA = {"producer": "convbench"}
TYPE_NAMES = {"float32": "F32", "int32": "I32", "int8": "I8", "uint8": "U8"}
MAX_HEADER_BYTES = 100_000_000  # the format's limit
HEADER_LENGTH = struct.Struct("<Q")


def get_weights_path(network_path: Path) -> Path:
    return network_path.with_name(network_path.stem + SUFFIX)


def is_own_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        try:
            (length,) = HEADER_LENGTH.unpack(file.read(HEADER_LENGTH.size))
            header = json.loads(file.read(min(length, MAX_HEADER_BYTES)))
            return bool(header["__metadata__"]["producer"] == METADATA["producer"])
        except (struct.error, LookupError, RecursionError, TypeError, ValueError):
            return False


def refuse_foreign_file(path: Path) -> None:
    if path.exists() and not is_own_file(path):
        raise CommandError(
            f"{path} was not written by convbench, and would be overwritten with the weights; "
            "move it, or give -o another name"
        )


def write_tensors(path: Path, tensors: dict[str, Array]) -> None:
    """Wider types come first, so every tensor is aligned without gaps."""
    ordered = sorted(tensors.items(), key=lambda item: -item[1].itemsize)
    header: dict[str, object] = {"__metadata__": METADATA}
    offset = 0
    for name, array in ordered:
        span = [offset, offset := offset + array.nbytes]
        dtype = TYPE_NAMES[array.dtype.name]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(HEADER_LENGTH.pack(len(text)) + text)
        for _, array in ordered:
            file.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
