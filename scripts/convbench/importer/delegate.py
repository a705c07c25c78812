"""Imports a model for an executable that cannot run Python itself: on a device, or emulated."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from convbench import locations
from convbench.errors import CommandError


def needs_import(model: Path) -> bool:
    return model.suffix.lower() in (".onnx", ".tflite")


def import_model(model: Path, options: Sequence[str], directory: Path) -> Path:
    """Returns the network file, which it writes into `directory`. `options` are for `import`."""
    network = directory / f"{model.stem}.json"
    scripts = [sys.executable, "-P", str(locations.PACKAGE / "__main__.py")]
    command = [*scripts, "import", str(model.absolute()), "-o", str(network), *options]
    if subprocess.run(command, stdout=2, check=False).returncode != 0:
        raise CommandError(f"could not import {model}")
    return network
