"""The optional peers of a bundle."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from convbench.arguments import format_arguments
from convbench.cross.peers import fetch_kleidiai, fetch_onnxruntime
from convbench.errors import CommandError

_DEFAULT = "default"
# Each peer's name, the origin of its default library, and the function that fetches that.
PEERS: dict[str, tuple[str, Callable[[], Path]]] = {
    "onnxruntime": ("its makers' wheel", lambda: fetch_onnxruntime("aarch64")),
    "kleidiai": ("Debian's package", fetch_kleidiai),
}


def get_peer_prefixes(args: argparse.Namespace) -> dict[str, Path]:
    """Returns the prefix of each peer that its option asks for, or that is a backend to run."""
    backends = _get_backend_names(args)
    prefixes = {}
    for name, (_, fetch) in PEERS.items():
        value = vars(args)[name] or (_DEFAULT if name in backends else None)
        if value == _DEFAULT:
            prefixes[name] = fetch()
        elif value and Path(value).is_dir():
            prefixes[name] = Path(value).resolve()
        elif value:
            raise CommandError(f"--{name}: {value} is neither '{_DEFAULT}' nor a directory")
    return prefixes


def get_meson_options(source: Path, prefixes: dict[str, Path]) -> list[str]:
    """Also clears the other peers, because meson remembers them. An older tree has fewer."""
    declared = (source / "meson_options.txt").read_text()
    names = (name for name in PEERS if name in prefixes or f"'{name}'" in declared)
    return [f"-D{name}={prefixes.get(name, '')}" for name in names]


def _get_backend_names(args: argparse.Namespace) -> set[str]:
    """From the options that `cycles` and `device` pass on to the executable."""
    argv = [*format_arguments(vars(args).get("forwarded", [])), *vars(args).get("arguments", [])]
    values = re.findall(r"--(?:base-|new-)?backend[=\0]([^\0]*)", "\0".join(argv))
    return {name.strip() for value in values for name in value.split(",")}
