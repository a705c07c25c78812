"""Usage: version.py OUTPUT.c SOURCE_DIRECTORY LIBRARY...

Records which XNNPACK is being linked, since the library has no version call of its own.
SOURCE_DIRECTORY may be empty.
"""

import hashlib
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

# The header of a 16- or 20-byte GNU build-ID note, and the first 8 bytes of the ID.
BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0[\x10\x14]\0\0\0\x03\0\0\0GNU\0(.{8})", re.DOTALL)

# What GCC and Clang write into an object file's .comment section.
COMPILER_COMMENT = re.compile(rb"(GCC: \([^\0]*\)|clang version) (\d+\.\d+\.\d+)")
SNAPSHOT_DATE = re.compile(r"git(\d{4})(\d\d)(\d\d)")


def get_output(*command: str | Path) -> str:
    """Empty if the tool is missing or does not know."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def get_package_version(library: Path) -> str:
    """From the index of a cross-compiling sysroot, or else from the host's dpkg."""
    for directory in library.parents:
        index = directory / "packages.json"
        if index.exists():
            for package in json.loads(index.read_text()).values():
                if f"./{library.relative_to(directory)}" in package["files"]:
                    return str(package["source"].split()[-1])
    owner = get_output("dpkg-query", "--search", library).partition(": ")[0]
    return owner and get_output("dpkg-query", "--show", "--showformat=${Version}", owner)


def query_git(source: str, *arguments: str) -> str:
    """Empty unless `source` is the root of a work tree."""
    if not source or not Path(source, ".git").exists():
        return ""
    return get_output("git", "-C", source, *arguments)


def get_date(source: str, package_version: str, library: Path) -> str:
    """The date of the source's commit or of the packaged snapshot; else that of the library."""
    if snapshot := SNAPSHOT_DATE.search(package_version):
        return "-".join(snapshot.groups())
    modified = datetime.fromtimestamp(library.stat().st_mtime, UTC)
    return query_git(source, "log", "-1", "--format=%cs") or f"built {modified:%Y-%m-%d}"


def get_compiler(library: Path, package_version: str) -> str:
    """Clang comes first, because a library that it built also holds GCC's start files. Debian
    strips the comments, and builds with GCC."""
    comments = COMPILER_COMMENT.findall(library.read_bytes())
    compilers = {
        f"{'gcc' if name.startswith(b'GCC') else 'clang'} {version.decode()}"
        for name, version in comments
    }
    return min(compilers, default="Debian's gcc" if package_version else "unknown compiler")


def get_build_id(libraries: list[Path]) -> str:
    """A shared library's own ID, which the program checks when it runs, or a digest of archives."""
    if libraries[0].suffix == ".a":
        return hashlib.sha256(b"".join(map(Path.read_bytes, libraries))).hexdigest()[:16]
    note = BUILD_ID_NOTE.search(libraries[0].read_bytes())
    return note[1].hex() if note else ""


def generate_version_source(source_directory: str, paths: list[Path]) -> str:
    libraries = [path.resolve() for path in paths]
    commit = query_git(source_directory, "describe", "--always", "--dirty")
    package_version = "" if commit else get_package_version(libraries[0])
    date = get_date(source_directory, package_version, libraries[0])
    values = {
        "version": commit or package_version,
        "origin": f"{date}, {get_compiler(libraries[0], package_version)}",
        "id": get_build_id(libraries),
    }
    return "".join(
        f"const char xnnpack_linked_{name}[] = {json.dumps(value)};\n"
        for name, value in values.items()
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(generate_version_source(sys.argv[2], [*map(Path, sys.argv[3:])]))
