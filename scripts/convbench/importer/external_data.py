"""Reads weights that a model keeps in another file."""

from pathlib import Path, PurePath


class MissingDataError(Exception):
    """The model still imports, without weights. The message names the file and the tensor."""


def read_external_data(
    directory: Path, location: str, offset: int, length: int | None, tensor_name: str
) -> bytes:
    """`location` is relative to `directory`, the model's. A `length` of None is the whole rest."""
    path = directory / location
    if PurePath(location).is_absolute() or ".." in PurePath(location).parts:
        raise MissingDataError(f"{location} (tensor '{tensor_name}') is not beside the model")
    if not path.is_file():
        raise MissingDataError(f"{path} (tensor '{tensor_name}') is missing")
    available = path.stat().st_size - offset
    if available < (length or 1):
        raise MissingDataError(f"{path} ends before the end of tensor '{tensor_name}'")
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length or available)
