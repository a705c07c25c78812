"""Where the source and the executable are."""

import os
from pathlib import Path

from convbench.errors import CommandError

PACKAGE = Path(__file__).resolve().parent


def is_source(path: Path) -> bool:
    return (path / "meson.build").is_file() and (path / "include/convbench.h").is_file()


def checkout() -> Path | None:
    """The source tree that these scripts run from; None once they are installed."""
    root = PACKAGE.parent.parent
    return root if PACKAGE.parent.name == "scripts" and (root / "meson.build").is_file() else None


def get_data_root() -> Path:
    """The directory that has the files of the source tree that packaging/meson.build lists."""
    return checkout() or PACKAGE


def executable() -> Path:
    """The host's executable: the one that handed over, else the checkout's."""
    if given := os.environ.get("CONVBENCH_EXECUTABLE"):
        return Path(given)
    root = checkout()
    if root and (root / "build/convbench").is_file():
        return root / "build/convbench"
    raise CommandError("this needs the compiled convbench: name it in CONVBENCH_EXECUTABLE")


def cache() -> Path:
    """The user's directory for what can be made again. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "convbench"
