"""Prepares the emulator and the plan, for the commands that model cases on an Arm core."""

import argparse
import contextlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from convbench.arguments import Argument, format_arguments, get_size_options
from convbench.bundle import archive
from convbench.bundle.assemble import (
    add_build_arguments,
    assemble,
    refuse_build_options,
    source_tree,
)
from convbench.cycles.cores import Core
from convbench.cycles.guest import UNSUPPORTED_OPTIONS, GuestConfig, read_plan, write_system_files
from convbench.cycles.host_tools import build_trace_plugin, get_qemu_command
from convbench.cycles.trace_runner import TraceRunner
from convbench.errors import CommandError
from convbench.importer.delegate import import_model, needs_import

# Debian 12's XNNPACK was built by a gcc too.
_SUITE, _COMPILER = "bookworm", "gcc"


def add_session_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options that `open_session` reads."""
    parser.add_argument("--bundle", type=Path, metavar="FILE", help="from `convbench bundle`")
    parser.add_argument(
        "--timeout",
        type=float,
        default=300,
        metavar="SECONDS",
        help="how long a case may take under the emulator (default: 300)",
    )
    add_build_arguments(parser, _SUITE, f"{_COMPILER} for {_SUITE}, else clang")


@contextlib.contextmanager
def open_session(core: Core, args: argparse.Namespace, command: str) -> Iterator[TraceRunner]:
    """Yields a runner whose plan has the cases that `args.forwarded` selects. Error messages name
    `command`."""
    if not (math.isfinite(args.timeout) and 0 < args.timeout <= 86400):
        raise CommandError("--timeout takes seconds, above 0 and up to 86400")
    for option, _ in args.forwarded:
        if option in UNSUPPORTED_OPTIONS:
            raise CommandError(f"{option} does not apply: the model has one thread and warm caches")
    qemu = get_qemu_command()
    with tempfile.TemporaryDirectory(prefix="convbench-") as directory:
        work = Path(directory)
        options = _get_plan_options(args.forwarded, work)
        bundle = _get_bundle(args, work / "bundle")
        write_system_files(core, work / "root")
        emulator = [*qemu, "-L", str(work / "root"), "-cpu", f"{core.qemu_cpu},midr={core.midr:#x}"]
        config = GuestConfig(emulator, bundle.command(), args.timeout, build_trace_plugin())
        plan = read_plan(config, options, command)
        yield TraceRunner(core, config, plan, bundle.executable, work)


def get_model_argument(arguments: list[Argument]) -> str | None:
    return next((each.value for each in reversed(arguments) if each.option == "--model"), None)


def _get_plan_options(arguments: list[Argument], work: Path) -> list[str]:
    """The guest cannot run Python, so an ONNX or TFLite model is first imported into `work`."""
    model = get_model_argument(arguments)
    if model and needs_import(Path(model)):
        network_path = import_model(Path(model), get_size_options(arguments), work)
        arguments = [*arguments, Argument("--model", str(network_path))]  # the last one counts
    return format_arguments(arguments)


def _get_bundle(args: argparse.Namespace, directory: Path) -> archive.Bundle:
    if args.bundle:
        refuse_build_options(args)
        return archive.open_bundle(args.bundle)
    source = source_tree(args, ", or give --bundle FILE")
    args.suite = args.suite or _SUITE
    if args.suite == _SUITE:
        args.compiler = args.compiler or _COMPILER
    return assemble(source, args, directory)
