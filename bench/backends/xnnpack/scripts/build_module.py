"""Usage: python3 xnnpack.pyz DIRECTORY

Compiles the adapter against the XNNPACK in DIRECTORY, unless the cache has the result, and prints
the path of the module. After a failure it prints the cause instead, and exits with status 2.
pack_adapter.py makes the archive, which has this file as its entry point.
"""

import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from api_flags import detect_api_flags
from library_files import SUPPORT_LIBRARIES, BuildError, LibraryFiles, find_library_files
from version import generate_version_source, get_output

MODULE_NAME = "xnnpack.so"
CACHED_MODULE_COUNT = 32


def select_compiler(build_compiler: list[str]) -> list[str]:
    """$CC, or else the compiler that built convbench if it is installed, or else cc."""
    is_installed = all(shutil.which(word) for word in build_compiler if word[0] != "-")
    compiler = shlex.split(os.environ.get("CC", "")) or (build_compiler if is_installed else ["cc"])
    if not shutil.which(compiler[0]):
        raise BuildError(f"the C compiler '{compiler[0]}' is not installed; CC names another")
    return compiler


def list_libraries(files: LibraryFiles, compiler: list[str]) -> list[Path]:
    """In link order, with the system's cpuinfo and pthreadpool where XNNPACK brings none."""
    libraries = list(files.libraries.values())
    for name in SUPPORT_LIBRARIES:
        if name not in files.libraries:
            system_library = Path(get_output(*compiler, f"-print-file-name=lib{name}.so"))
            if system_library.is_absolute():
                libraries.append(system_library)
    return libraries


def run_compiler(command: list[str], directory: Path, failure: str) -> None:
    if subprocess.run(command, cwd=directory, stdout=sys.stderr, check=False).returncode != 0:
        raise BuildError(failure)


def isolate_shared_libraries(
    libraries: list[Path], compiler: list[str], work_directory: Path, output_directory: Path
) -> list[str]:
    """Copies the shared libraries beside the module, and returns the linker's arguments.

    The loader would satisfy a dependency on libXNNPACK.so.0 with the executable's library of that
    soname. An empty stub for each copy makes the module depend on the copy's path first.
    """
    stubs = []
    for library in libraries:
        if library.suffix == ".so":
            shutil.copyfile(library, output_directory / library.name)
            stubs.append(f"stub-{library.name}")
            soname = f"-Wl,-soname,$ORIGIN/{library.name}"
            command = [
                *compiler,
                "-shared",
                "-nostdlib",
                soname,
                "-o",
                stubs[-1],
                "-xc",
                os.devnull,
            ]
            run_compiler(command, work_directory, "the C compiler cannot link a shared library")
    inputs = [f"-l:{path.name}" if path.suffix == ".so" else str(path) for path in libraries]
    search_path = [f"-L{output_directory}", "-Wl,-rpath,$ORIGIN"]
    return [*search_path, "-Wl,--no-as-needed", *stubs, "-Wl,--as-needed", *inputs]


def compile_module(
    files: LibraryFiles,
    libraries: list[Path],
    compiler: list[str],
    flags: list[str],
    work_directory: Path,
) -> Path:
    """Builds the sources in `work_directory`, and returns the directory with the module."""
    output_directory = work_directory / "output"
    output_directory.mkdir()
    sources = sorted(path.relative_to(work_directory) for path in work_directory.rglob("*.c"))
    headers = [f"-isystem{path.parent}" for path in files.headers.values()]
    api_flags = detect_api_flags(libraries[0], [*compiler, *headers])
    run_compiler(
        [*compiler, *flags, *headers, *api_flags, "-c", *map(str, sources)],
        work_directory,
        f"'{shlex.join(compiler)}' cannot compile convbench's adapter against "
        f"{files.headers['xnnpack']}; it must support C23, and CC names another compiler",
    )
    (work_directory / "exports.map").write_text("{ global: convbench_backend; local: *; };\n")
    run_compiler(
        [
            *compiler,
            *("-shared", "-Wl,--build-id", "-Wl,--version-script=exports.map"),
            *("-o", str(output_directory / MODULE_NAME)),
            *(f"{source.stem}.o" for source in sources),
            "support.a",
            *isolate_shared_libraries(libraries, compiler, work_directory, output_directory),
            *("-l:libstdc++.so.6", "-lm", "-ldl", "-pthread"),
        ],
        work_directory,
        f"cannot link {libraries[0]} into a shared library; it must be built for "
        f"{platform.machine()}, and with -DCMAKE_POSITION_INDEPENDENT_CODE=ON",
    )
    return output_directory


def compute_cache_key(paths: list[Path], *texts: str) -> str:
    digest = hashlib.sha256("\0".join(texts).encode())
    for path in paths:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:24]


def evict_least_recently_used(cache: Path) -> None:
    entries = sorted(cache.glob("module-*"), key=os.path.getmtime, reverse=True)
    for entry in entries[CACHED_MODULE_COUNT:]:
        shutil.rmtree(entry, ignore_errors=True)


def build_module(archive_path: Path, root: Path) -> Path:
    files = find_library_files(root, platform.machine())
    archive = zipfile.ZipFile(archive_path)
    settings = json.loads(archive.read("settings.json"))
    compiler = select_compiler(settings["compiler"])
    libraries = list_libraries(files, compiler)
    version_source = generate_version_source(
        str(files.source_directory or ""), files.get_xnnpack_libraries()
    )
    key = compute_cache_key(
        [archive_path, *libraries, *files.headers.values()],
        version_source,
        get_output(*compiler, "--version"),
        *compiler,
    )
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = cache_home.absolute() / "convbench/xnnpack"
    entry = cache / f"module-{key}"
    if not (entry / MODULE_NAME).is_file():
        print(f"convbench: compiling the adapter for {root}", file=sys.stderr)
        shutil.rmtree(entry, ignore_errors=True)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as name:
            archive.extractall(name)
            Path(name, "linked_version.c").write_text(version_source)
            output = compile_module(files, libraries, compiler, settings["flags"], Path(name))
            try:
                output.rename(entry)
            except OSError:
                if not entry.is_dir():  # else another process has stored the same module
                    raise
    os.utime(entry)
    evict_least_recently_used(cache)
    return entry / MODULE_NAME


if __name__ == "__main__":
    try:
        result = build_module(Path(sys.argv[0]), Path(sys.argv[1]).absolute())
    except (BuildError, OSError) as error:
        sys.stdout.buffer.write(os.fsencode(str(error)))
        sys.exit(2)
    sys.stdout.buffer.write(os.fsencode(result))
