"""Reads ELF files with pyelftools."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from convbench import libraries
from convbench.errors import CommandError

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile


@contextlib.contextmanager
def open_elf(path: Path) -> Iterator["ELFFile"]:
    """pyelftools parses lazily, so a damaged file is reported for the whole block."""
    libraries.require("pyelftools")
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            yield ELFFile(file)
        except ELFError as error:
            raise CommandError(f"{path} is not a valid ELF file: {error}") from error
