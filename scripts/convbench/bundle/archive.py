"""A bundle as a directory and as an archive. Reading one takes the standard library alone."""

import gzip
import hashlib
import json
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convbench.errors import CommandError
from convbench.files import read_json, replacing
from convbench.locations import cache

FORMAT_VERSION = 1
MANIFEST = "bundle.json"
EXECUTABLE = "bin/convbench"
LIBRARIES = "lib"
LOADER = f"{LIBRARIES}/ld-linux-aarch64.so.1"
MODULES = f"{LIBRARIES}/convbench"
LAUNCHER = "convbench"

_ROOT_NAME = "convbench-aarch64"
_MAX_BYTES = 2 << 30
_MAX_MEMBERS = 1000
_SAFE_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")


@dataclass(frozen=True)
class Bundle:
    directory: Path
    manifest: dict[str, Any]

    @property
    def executable(self) -> Path:
        return self.directory / EXECUTABLE

    @property
    def loader(self) -> Path:
        return self.directory / LOADER

    @property
    def libraries(self) -> Path:
        return self.directory / LIBRARIES

    def command(self) -> tuple[str, ...]:
        """Returns the arguments that start it on AArch64, or after qemu-aarch64 and its options."""
        return get_start_command(str(self.directory), str(self.executable))


def get_start_command(directory: str, executable: str) -> tuple[str, ...]:
    """Starts a program on the loader and libraries of the bundle in `directory`."""
    # The loader moves the auxiliary vector by the number of arguments that it removes. Unless that
    # is even, qemu-user's /proc/self/auxv is misaligned, and ncnn finds no CPU feature in it.
    options = ("--inhibit-cache", "--library-path", f"{directory}/{LIBRARIES}")
    return (f"{directory}/{LOADER}", *options, executable)


def is_program(name: str) -> bool:
    """Whether this file of a bundle is needed to run it, and so must be executable."""
    return name in (LAUNCHER, EXECUTABLE) or name.startswith(f"{LIBRARIES}/")


def write_manifest(directory: Path, description: dict[str, Any]) -> Bundle:
    """Makes a bundle of the files in `directory` by writing their manifest."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    files = {path.relative_to(directory).as_posix(): _hash_file(path) for path in paths}
    manifest = {"format_version": FORMAT_VERSION, **description, "files": files}
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
    _set_modes(directory, list(files))
    return Bundle(directory, manifest)


def pack(bundle: Bundle, output: Path) -> None:
    """Writes a .tar.gz of plain files. The same bundle gives the same bytes."""
    with (
        replacing(output) as temporary,
        temporary.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w|", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for name in (MANIFEST, *bundle.manifest["files"]):
            path = bundle.directory / name
            entry = tarfile.TarInfo(f"{_ROOT_NAME}/{name}")
            entry.size = path.stat().st_size
            entry.mode = _get_mode(name)
            with path.open("rb") as content:
                archive.addfile(entry, content)


def open_bundle(path: Path) -> Bundle:
    """Validates a bundle directory or archive. An archive is unpacked once, into the cache."""
    if path.is_dir():
        return _validate_bundle(path.resolve(), path)
    directory = cache() / "bundles" / _hash_file(path)[:16]
    try:
        return _validate_bundle(directory, path)
    except CommandError:
        shutil.rmtree(directory, ignore_errors=True)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent) as work:
        temporary = Path(work) / _ROOT_NAME
        _extract_archive(path, temporary)
        _set_modes(temporary, list(_validate_bundle(temporary, path).manifest["files"]))
        try:
            temporary.rename(directory)
        except OSError:
            if not directory.is_dir():  # otherwise another process was quicker
                raise
    return _validate_bundle(directory, path)


def _extract_archive(path: Path, directory: Path) -> None:
    """Takes plain files with plain names, so nothing can land outside `directory`."""
    if zipfile.is_zipfile(path) and not tarfile.is_tarfile(path):
        raise CommandError(f"{path} is a zip file: unzip it, and name the bundle inside")
    total = 0
    try:
        with tarfile.open(path) as archive:
            for count, entry in enumerate(archive):
                total += entry.size
                if total > _MAX_BYTES or count >= _MAX_MEMBERS:
                    limit = f"{_MAX_BYTES >> 30} GiB or {_MAX_MEMBERS} files"
                    raise CommandError(f"{path} holds more than {limit}, which no bundle does")
                name = entry.name.removeprefix("./").partition("/")[2]
                if entry.isfile() and _SAFE_NAME.fullmatch(name):
                    content = archive.extractfile(entry)
                    assert content
                    (directory / name).parent.mkdir(parents=True, exist_ok=True)
                    with (directory / name).open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CommandError(f"{path} is not a bundle, or is cut short or damaged") from error


def _validate_bundle(directory: Path, origin: Path) -> Bundle:
    if not (directory / MANIFEST).is_file():
        raise CommandError(f"{origin} is not a bundle: it has no {MANIFEST}")
    manifest = read_json(directory / MANIFEST)
    match manifest:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise CommandError(f"{origin} is from a newer convbench (bundle format {version})")
        case {"files": dict(files)} if {EXECUTABLE, LOADER} <= files.keys():
            pass
        case _:
            raise CommandError(f"{origin} is not a bundle: its {MANIFEST} lists no executable")
    for name, digest in files.items():
        path = directory / name
        if not (_SAFE_NAME.fullmatch(name) and path.is_file() and _hash_file(path) == digest):
            raise CommandError(f"{origin} is damaged: {name} is missing or has changed")
    return Bundle(directory, manifest)


def _get_mode(name: str) -> int:
    return 0o755 if is_program(name) else 0o644


def _set_modes(directory: Path, names: list[str]) -> None:
    for name in names:
        (directory / name).chmod(_get_mode(name))


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
