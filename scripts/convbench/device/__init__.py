"""`convbench device`: runs a command on devices over adb, and brings the reports back."""

import argparse
import asyncio
import os
import posixpath
import re
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from convbench.arguments import split_arguments
from convbench.bundle.assemble import add_build_arguments
from convbench.device.adb import Adb, Device, find_adb, list_devices, select_devices
from convbench.device.console import Console
from convbench.device.device_run import run_on_device
from convbench.device.job import Job
from convbench.device.output_path import get_report_path
from convbench.device.session import DEFAULT_DIRECTORY, SessionOptions
from convbench.errors import CommandError, Status

_STATUSES_BY_SEVERITY = (Status.FAILED, Status.USAGE, Status.INCONCLUSIVE, Status.OK)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-s", "--serial", help="the device (default: $ANDROID_SERIAL, or the only one)")
    add(
        "-t",
        "--transport-id",
        type=int,
        metavar="ID",
        help="the device by its transport_id in `adb devices -l`, for when serials are equal",
    )
    add("--all", action="store_true", help="every attached device at once, with a report each")
    add("--bundle", type=Path, metavar="FILE", help="a ready bundle, so that nothing is built")
    add(
        "--library",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="send along a shared library that a plug-in needs",
    )
    add(
        "--fixed-performance",
        action="store_true",
        help="hold the clocks at a rate that the device can sustain (Android 11 or later)",
    )
    add(
        "--dir",
        default=DEFAULT_DIRECTORY,
        help="the directory on the device (default: %(default)s)",
    )
    add(
        "--wait",
        type=int,
        default=600,
        metavar="SECONDS",
        help="how long to wait for a device that another run has (default: %(default)s)",
    )
    add_build_arguments(parser)
    add("command", choices=("run", "ab", "verify", "profile", "info"))
    arguments = add(
        "arguments", nargs=argparse.REMAINDER, metavar="...", help="see `convbench COMMAND --help`"
    )
    arguments.required = False
    parser.set_defaults(parser=parser)


def run(args: argparse.Namespace) -> int:
    # The options of `device` may also follow the command.
    own_options, arguments = split_arguments(args.parser, args.arguments)
    args.parser.parse_args([*own_options, args.command], args)
    args.dir = posixpath.normpath(args.dir)
    # The loader splits its search path at : and ; and expands $.
    if not re.fullmatch(r"/[^:;$\n]+", args.dir):
        raise CommandError("--dir takes an absolute path without : ; or $")
    selector_count = args.all + bool(args.serial) + (args.transport_id is not None)
    if selector_count > 1:
        raise CommandError("give only one of -s, -t and --all")
    serial = (args.serial if selector_count else os.environ.get("ANDROID_SERIAL")) or None
    program = find_adb()
    devices = select_devices(list_devices(program), serial, args.transport_id, args.all)
    with tempfile.TemporaryDirectory() as work:
        job = Job(args, arguments, Path(work))
        return asyncio.run(_run_on_devices(program, devices, job, args))


async def _run_on_devices(
    program: str, devices: Sequence[Device], job: Job, args: argparse.Namespace
) -> int:
    console = Console(several=args.all, force_progress=job.progress_requested)
    options = SessionOptions(args.dir, args.wait, args.fixed_performance)
    reports = [
        get_report_path(job.command, job.output, device.file_tag, args.all) for device in devices
    ]

    async def run_and_log(device: Device, report: Path | None) -> int:
        try:
            if not device.ready:
                raise CommandError(f"left out {device}")
            return await run_on_device(Adb(program, device), job, options, report, console)
        except CommandError as error:
            console.log(device.name, str(error))
            return error.status
        finally:
            console.finish(device.name)

    tasks = [asyncio.create_task(run_and_log(*pair)) for pair in zip(devices, reports, strict=True)]
    received_signals = []

    def cancel_tasks(number: int, _frame: object) -> None:
        received_signals.append(number)
        for task in tasks:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)

    # Windows has neither SIGHUP nor the event loop's add_signal_handler.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, cancel_tasks)
    await asyncio.wait(tasks)
    if received_signals:
        return 128 + received_signals[0]
    return min((task.result() for task in tasks), key=_STATUSES_BY_SEVERITY.index)
