"""Usage: library_files.py DIRECTORY ARCHITECTURE

Finds the libraries and headers in an install prefix or a CMake build directory of XNNPACK. For
meson, it prints a line of tab-separated KIND, NAME and PATH for each.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

# Libraries that XNNPACK shares with its caller.
SUPPORT_LIBRARIES = ("cpuinfo", "pthreadpool")
# In link order. A static XNNPACK keeps its microkernels in archives of their own.
LIBRARIES = (
    "XNNPACK",
    "xnnpack-microkernels-prod",
    "microkernels-prod",
    "kleidiai",
    *SUPPORT_LIBRARIES,
)


class BuildError(Exception):
    """Its message is one line for the user."""


@dataclass(frozen=True)
class LibraryFiles:
    libraries: dict[str, Path]  # by name, in link order
    headers: dict[str, Path]
    source_directory: Path | None

    def get_xnnpack_libraries(self) -> list[Path]:
        return [path for name, path in self.libraries.items() if name not in SUPPORT_LIBRARIES]


def read_source_directories(root: Path) -> dict[str, Path]:
    """A build directory leaves the headers with the sources, which CMake's cache names."""
    cache = root / "CMakeCache.txt"
    text = cache.read_text(errors="surrogateescape") if cache.is_file() else ""
    entries = re.findall(r"^(XNNPACK|CPUINFO|PTHREADPOOL)_SOURCE_DIR:\w+=(.+)$", text, re.MULTILINE)
    return {name: root / path for name, path in entries}


def find_first(directories: list[Path], *names: str) -> Path | None:
    paths = (directory / name for name in names for directory in directories)
    return next((path for path in paths if path.is_file()), None)


def find_library_files(root: Path, architecture: str) -> LibraryFiles:
    if not root.is_dir():
        raise BuildError(f"{root} is not a directory")
    sources = read_source_directories(root)
    header_roots = [root, root / "cpuinfo-source", root / "pthreadpool-source", *sources.values()]
    header_directories = [directory / "include" for directory in header_roots]
    names = ["lib", "lib64", f"lib/{architecture}-linux-gnu", ".", "kleidiai", *SUPPORT_LIBRARIES]
    library_directories = [root / name for name in names]

    libraries = {
        name: path
        for name in LIBRARIES
        if (path := find_first(library_directories, f"lib{name}.so", f"lib{name}.a"))
    }
    headers = {
        name: path
        for name in ("xnnpack", *SUPPORT_LIBRARIES)
        if (path := find_first(header_directories, f"{name}.h"))
    }
    if "XNNPACK" not in libraries or "xnnpack" not in headers:
        missing = "xnnpack.h" if "XNNPACK" in libraries else "libXNNPACK.so or libXNNPACK.a"
        raise BuildError(
            f"{root} has no {missing}. Name an install prefix of XNNPACK, "
            "or a CMake build directory after the build."
        )
    return LibraryFiles(libraries, headers, sources.get("XNNPACK"))


def main(directory: str, architecture: str) -> None:
    try:
        files = find_library_files(Path(directory), architecture)
    except BuildError as error:
        sys.exit(str(error))
    for kind, paths in (("library", files.libraries), ("header", files.headers)):
        for name, path in paths.items():
            print(kind, name, path, sep="\t")
    if files.source_directory:
        print("source", "xnnpack", files.source_directory, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
