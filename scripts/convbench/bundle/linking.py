"""The shared libraries that an AArch64 executable loads."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from convbench.elf import open_elf
from convbench.errors import CommandError

LARGEST_PAGE = 16384  # on Android


def needed_libraries(
    programs: Sequence[Path], system: Sequence[Path], also: Sequence[str]
) -> dict[str, Path]:
    """The libraries that `programs` need, directly or not, and those in `also`, by needed name.

    As the loader does, this tries a file's run path before the `system` directories.
    """
    found: dict[str, Path] = {}
    pending = list(programs)
    directories: list[Path] = []
    while pending:
        file = pending.pop(0)
        names, run_path = _read_dependencies(file)
        directories += run_path
        for name in (*names, *also):
            if name in found:
                continue
            if "/" in name:
                raise CommandError(f"{file} names {name} by its path: link that one with -soname")
            candidates = (directory / name for directory in (*directories, *system))
            library = next((path for path in candidates if path.is_file()), None)
            if library is None:
                raise CommandError(f"{file} needs {name}, which is not in its run path or Debian's")
            found[name] = library
            pending.append(library)
    return found


def _read_dependencies(file: Path) -> tuple[list[str], list[Path]]:
    """Returns the file's DT_NEEDED names and its run path. Refuses what a phone cannot load."""
    with open_elf(file) as elf:
        if elf["e_machine"] != "EM_AARCH64":
            raise CommandError(f"{file} is not built for AArch64")
        if any(segment["p_align"] < LARGEST_PAGE for segment in elf.iter_segments("PT_LOAD")):
            raise CommandError(
                f"{file} would not load on a device with 16 KB pages: "
                f"link it with -Wl,-z,max-page-size={LARGEST_PAGE}"
            )
        segments: Iterable[Any] = elf.iter_segments("PT_DYNAMIC")
        tags = [tag for segment in segments for tag in segment.iter_tags()]
    needed = [tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"]
    run_paths = [tag.runpath for tag in tags if tag["d_tag"] == "DT_RUNPATH"]
    run_paths += [tag.rpath for tag in tags if tag["d_tag"] == "DT_RPATH"]
    directories = filter(None, ":".join(run_paths).split(":"))
    origin = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")
    return needed, [Path(origin.sub(lambda _: str(file.parent), name)) for name in directories]
