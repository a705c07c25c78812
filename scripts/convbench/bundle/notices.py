"""The notices and licences that go with the libraries in a bundle."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from convbench.bundle.archive import MODULES
from convbench.cross.sysroot import PACKAGE_INDEX, fetch_packages

NOTICES = "NOTICES.txt"
LICENCES = "licenses"

_INTRODUCTION = """\
This bundle holds convbench (see LICENSE) and the libraries below, each under its own terms.
The libraries in lib/ are unchanged, and you may replace any of them with a build of your own.
The source of a Debian package is fetched by `apt-get source NAME=VERSION` on Debian {suite};
snapshot.debian.org keeps every version.
"""


def write_notices(
    directory: Path,
    libraries: Mapping[str, Path],
    root: Path,
    suite: str,
    own: Sequence[Path],
    peers: Mapping[str, Path],
) -> dict[str, str]:
    """Returns the Debian source packages with their versions.

    `root` is the sysroot, `own` has the prefixes of the user's builds of XNNPACK, and `peers` has
    the prefix of each optional peer.
    """
    index = json.loads((root / PACKAGE_INDEX).read_text())
    owners = {Path(file).name: name for name, entry in index.items() for file in entry["files"]}
    packages: defaultdict[str, list[str]] = defaultdict(list)
    others = []
    for name, path in sorted(libraries.items()):
        if path.resolve().is_relative_to(root.resolve()):
            packages[owners[path.resolve().name]].append(name)
        else:
            others.append(name)

    licences = directory / LICENCES
    licences.mkdir()
    sections = [_INTRODUCTION.format(suite=suite)]
    sources = {}
    for package, names in packages.items():
        source, version = index[package]["source"].split()
        sources[source] = version
        shutil.copyfile(root / f"usr/share/doc/{package}/copyright", licences / f"{source}.txt")
        sections.append(_format_section(names, f"Debian's {source}={version}", [f"{source}.txt"]))

    for peer, prefix in peers.items():
        names = [name for name in others if libraries[name].resolve().is_relative_to(prefix)]
        others = [name for name in others if name not in names]
        names.append(f"whatever is linked statically into {MODULES}/{peer}.so")
        sections.append(_format_section(names, peer, _copy_licences([prefix], licences, peer)))
    _add_common_licences(licences, suite)

    if own:
        copied = _copy_licences(own, licences, "own")
        names = [*others, "whatever is linked statically into bin/convbench"]
        sections.append(_format_section(names, "the own build of whoever made this bundle", copied))
    (directory / NOTICES).write_text("\n".join(sections))
    return sources


def _copy_licences(prefixes: Sequence[Path], licences: Path, stem: str) -> list[str]:
    """Returns the names of the copies."""
    paths = [path for prefix in prefixes for path in _licences_near(prefix)]
    names = [f"{stem}-{index + 1}.txt" for index in range(len(paths))]
    for path, name in zip(paths, names, strict=True):
        shutil.copyfile(path, licences / name)
    return names


def _format_section(names: Sequence[str], origin: str, licences: Sequence[str]) -> str:
    terms = ", ".join(f"{LICENCES}/{name}" for name in licences)
    missing = "none came with that build; add them before you pass this bundle on"
    return f"{', '.join(names)}\n  From:  {origin}\n  Terms: {terms or missing}\n"


def _add_common_licences(licences: Path, suite: str) -> None:
    """Debian's copyright files refer to the long licences, which a phone does not have."""
    common = fetch_packages(suite, ["base-files"], dependencies=False) / "usr/share/common-licenses"
    text = "".join(path.read_text(errors="replace") for path in licences.iterdir())
    for name in set(re.findall(r"common-licenses/([\w.-]*\w)", text)):
        if (common / name).is_file():
            shutil.copyfile(common / name, licences / name)


def _licences_near(prefix: Path) -> list[Path]:
    """In an install prefix, or in a CMake build directory with its source and what that fetched."""
    directories = [prefix, *prefix.glob("share/doc/*"), *prefix.glob("*-source")]
    if (prefix / "CMakeCache.txt").is_file():
        settings = (prefix / "CMakeCache.txt").read_text(errors="replace")
        directories += map(Path, re.findall(r"(?m)^\w+_SOURCE_DIR:\w+=(.+)$", settings))
    patterns = ("LICENSE*", "COPYING*", "THIRD-PARTY*", "ThirdParty*", "copyright", "LICENSES/*")
    paths = (
        path
        for directory in directories
        for pattern in patterns
        for path in directory.glob(pattern)
    )
    return sorted({path.resolve() for path in paths if path.is_file()})
