"""Debian's packages, unpacked into the user's cache directory. It takes no privileges."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from convbench.cross.cache import exclusive, fingerprint
from convbench.cross.tools import find_tool, output_of
from convbench.errors import CommandError
from convbench.locations import cache

TRIPLET = "aarch64-linux-gnu"
LIBSTDCXX_VERSIONS = {"bookworm": 12, "trixie": 14}
SUITES = tuple(LIBSTDCXX_VERSIONS)
LIBRARIES = (
    "libbenchmark-dev",
    "libcmocka-dev",
    "libcpuinfo-dev",
    "libjansson-dev",
    "libpfm4-dev",
    "libpthreadpool-dev",
    "libxnnpack-dev",
)
# In every tree: {package: {"source": "NAME VERSION", "files": [...]}}.
PACKAGE_INDEX = "packages.json"

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# Laid over the host's own settings, so that its proxy still applies and its hooks do not.
_APT_SETTINGS = """
#clear APT::Architectures;
#clear APT::Default-Release;
#clear APT::Update;
#clear DPkg;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Install-Recommends "false";
APT::Sandbox::User "root";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Dir::Cache "{work}";
Dir::Etc::preferences "{work}/empty";
Dir::Etc::preferencesparts "{work}/none";
Dir::Etc::sourcelist "{work}/sources.list";
Dir::Etc::sourceparts "{work}/none";
Dir::State "{work}";
Dir::State::status "{work}/empty";
"""


def sysroot(suite: str) -> Path:
    """The headers and libraries that convbench is compiled against."""
    return fetch_packages(suite, (f"libstdc++-{LIBSTDCXX_VERSIONS[suite]}-dev", *LIBRARIES))


def fetch_packages(
    suite: str, packages: Sequence[str], *, dependencies: bool = True, architecture: str = "arm64"
) -> Path:
    """A tree with these packages. It is made once, appears whole or not at all, and then stays."""
    tree = cache() / f"{suite}-{fingerprint(architecture, dependencies, *sorted(packages))}"
    with exclusive(tree):
        if not tree.exists():
            print(f"convbench: fetching {architecture} packages of Debian {suite}", file=sys.stderr)
            partial = tree.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            with tempfile.TemporaryDirectory() as work:
                debs = _download_packages(Path(work), suite, architecture, packages, dependencies)
                _unpack_packages(debs, partial)
            partial.rename(tree)
    return tree


def get_loader_command(tree: Path) -> list[str]:
    """Returns the arguments that start a host program on the loader and libraries of `tree`."""
    loader = next(tree.glob("usr/lib/*-linux-gnu/ld-linux-*"))
    return [str(loader), "--library-path", str(loader.parent)]


def _list_mirrors() -> list[str]:
    """The host's apt sources that may be Debian's archive. Its signature decides later."""
    targets = output_of(
        find_tool("apt-get", "apt"),
        *("indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"),
        "Component: main",
    )
    sources = [line.split(maxsplit=1) for line in targets.splitlines()]
    releases = (*SUITES, "stable", "oldstable", "testing", "unstable", "sid")
    found = (uri for preferred in releases for release, uri in sources if release == preferred)
    return list(dict.fromkeys(found))


def _download_packages(
    work: Path, suite: str, architecture: str, packages: Sequence[str], dependencies: bool
) -> list[Path]:
    for directory in ("none", "lists/partial", "archives/partial"):
        (work / directory).mkdir(parents=True)
    (work / "empty").touch()
    (work / "apt.conf").write_text(_APT_SETTINGS.format(work=work, architecture=architecture))
    apt = ("apt-get", "--quiet", "--yes", "--config-file", str(work / "apt.conf"))

    failure = CommandError("none of this machine's apt sources is a Debian archive")
    for mirror in _list_mirrors():
        (work / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirror} {suite} main\n")
        try:
            output_of(*apt, "update")
            break
        except CommandError as error:
            failure = error
    else:
        raise failure

    if dependencies:
        output_of(*apt, "install", "--download-only", *packages)
    else:
        output_of("env", "--chdir", work / "archives", *apt, "download", *packages)
    return sorted((work / "archives").glob("*.deb"))


def _unpack_packages(debs: Sequence[Path], tree: Path) -> None:
    # Debian 12's packages fill both /lib and /usr/lib; Debian 13's expect them to be one.
    (tree / "usr/lib").mkdir(parents=True)
    (tree / "lib").symlink_to("usr/lib")
    index = {}
    for deb in debs:
        fields = "--showformat=${Package} ${source:Package} ${source:Version}"
        name, source = output_of("dpkg-deb", "--show", fields, deb).split(maxsplit=1)
        extract = 'dpkg-deb --fsys-tarfile "$0" | tar -xv --keep-directory-symlink -C "$1"'
        files = output_of("bash", "-o", "pipefail", "-c", extract, deb, tree).splitlines()
        index[name] = {"source": source, "files": files}
    (tree / PACKAGE_INDEX).write_text(json.dumps(index))

    for link in [path for path in (tree / "usr").rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(tree / target.relative_to("/"), link.parent))
