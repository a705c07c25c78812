"""The executable under qemu-user: its `plan` command, and its workers.

bench/cli/cmd_plan.c describes the plan, and bench/protocol/protocol.h the workers' messages.
"""

import contextlib
import fcntl
import json
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convbench.cycles.cores import Core
from convbench.cycles.errors import ModelError
from convbench.cycles.host_tools import MAX_EVENT_COUNT
from convbench.errors import CommandError

Message = dict[str, Any]

OLD_BUNDLE_MESSAGE = "the bundle is from an older convbench: make it again with `convbench bundle`"
UNSUPPORTED_OPTIONS = ("--threads", "--cpu", "--cache")

_PIPE_BYTES = 1 << 20
_MAX_SYSFS_CACHE_COUNT = 5
_SYSFS_CACHE_FILES = ("level", "type", "size", "shared_cpu_map", "shared_cpu_list")
_PLUGIN_EXIT_REASONS = {  # see native/trace_plugin.c
    74: "cannot write the trace: is the temporary directory (TMPDIR) full?",
    75: f"the trace exceeds the limit of {MAX_EVENT_COUNT:,} blocks and memory accesses",
}


@dataclass(frozen=True)
class GuestConfig:
    emulator: Sequence[str]  # qemu and its options
    program: Sequence[str]  # the guest's command line, up to the name of the command
    timeout_s: float  # for one request
    trace_plugin: Path


def _create_cache_files(core: Core, cpu: int, directory: str) -> dict[str, str]:
    """ncnn derives its block sizes from these. The indices that `core` does not use get empty
    files, which hide the host's."""
    files = {}
    for index in range(_MAX_SYSFS_CACHE_COUNT):
        values: tuple[object, ...] = ("",) * len(_SYSFS_CACHE_FILES)
        if index < len(core.caches):
            cache_type, size_kib = (
                "Unified" if index else "Data",
                core.caches[index].size_bytes >> 10,
            )
            values = (index + 1, cache_type, f"{size_kib}K", f"{1 << cpu:x}", cpu)
        for name, value in zip(_SYSFS_CACHE_FILES, values, strict=True):
            files[f"{directory}/index{index}/{name}"] = f"{value}\n"
    return files


def write_system_files(core: Core, root: Path) -> None:
    """Writes the /proc and /sys files of a machine of `core`s. qemu searches `root` before /, so
    libraries identify the core and its caches as on hardware."""
    cpus = range(max(os.sched_getaffinity(0)) + 1)
    midr = core.midr
    files = {
        "proc/cpuinfo": "".join(
            f"processor\t: {cpu}\nCPU implementer\t: {midr >> 24:#x}\nCPU architecture: 8\n"
            f"CPU variant\t: {midr >> 20 & 0xF:#x}\nCPU part\t: {midr >> 4 & 0xFFF:#x}\n"
            f"CPU revision\t: {midr & 0xF}\n\n"
            for cpu in cpus
        )
    }
    for name in ("possible", "present", "online"):
        files[f"sys/devices/system/cpu/{name}"] = f"0-{cpus[-1]}\n"
    for cpu in cpus:
        directory = f"sys/devices/system/cpu/cpu{cpu}"
        files[f"{directory}/regs/identification/midr_el1"] = f"{midr:#018x}\n"
        files[f"{directory}/cpufreq/cpuinfo_max_freq"] = "1000000\n"
        files[f"{directory}/cpu_capacity"] = "1024\n"
        files |= _create_cache_files(core, cpu, f"{directory}/cache")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def get_plugin_option(plugin: Path, trace_path: Path) -> list[str]:
    """In the values of qemu's options, a comma is doubled."""
    file, output = (str(path).replace(",", ",,") for path in (plugin, trace_path))
    return ["-plugin", f"file={file},output={output}"]


def _get_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not key.startswith("QEMU_")}


def _run_command(config: GuestConfig, arguments: Sequence[str], stdin: str = "") -> Message:
    """Returns the JSON that the executable prints, or raises CommandError with its message."""
    result = subprocess.run(
        [*config.emulator, *config.program, *arguments],
        env=_get_environment(),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        message = result.stderr.strip().removeprefix("convbench: ")
        if message.startswith("unknown command"):
            message = OLD_BUNDLE_MESSAGE
        raise CommandError(message or f"the executable failed with status {result.returncode}")
    output: Message = json.loads(result.stdout)
    return output


def read_plan(config: GuestConfig, options: Sequence[str], command: str) -> Message:
    """Errors about `options` are worded for the user's `command`."""
    try:
        return _run_command(config, ["plan", *options])
    except CommandError as error:
        message = re.sub(r"^plan(?= )|(?<=`convbench )plan", command, str(error))
        unknown_option, separator, names = message.rpartition("; choose from --")
        if separator:
            hidden = (*UNSUPPORTED_OPTIONS, "--single-case")
            accepted = " ".join(name for name in f"--{names}".split() if name not in hidden)
            message = f"{unknown_option}; choose from {accepted}, and `convbench {command} --help`"
        raise CommandError(message) from error


def summarise_report(config: GuestConfig, report: Message) -> tuple[Message, str]:
    """Returns `report` with its summary, and that summary as text for the terminal."""
    output = _run_command(config, ["summarise"], json.dumps(report))
    return output["report"], output["text"]


class GuestWorker:
    """A worker process that is started on demand, and so again after a crash."""

    def __init__(self, config: GuestConfig, cpu: int, trace_path: Path) -> None:
        """The process pins itself to the host's `cpu`. Each `trace` request writes `trace_path`."""
        self._config = config
        self._cpu = cpu
        self.trace_path = trace_path
        self._process: subprocess.Popen[bytes] | None = None
        self._start_request: Message | None = None
        self._network: Message | None = None
        self._is_cancelled = False

    def open_case(self, start_request: Message, open_request: Message, network: Message) -> Message:
        if start_request != self._start_request:
            self.stop()
            self._start_process()
            self.send_request(start_request | {"cpus": [self._cpu]})
            self._start_request = start_request
        # A worker keeps the data and the oracle's results of the last network that it was sent.
        if network is not self._network:
            open_request = open_request | {"network": network}
            self._network = network
        return self.send_request(open_request)

    def send_request(self, request: Message) -> Message:
        """Raises ModelError unless the outcome is ok."""
        assert self._process and self._process.stdin
        try:
            with contextlib.suppress(BrokenPipeError):  # reading reports how the process ended
                self._process.stdin.write(f"{json.dumps(request)}\n".encode())
            reply = self._read_reply()
        except BaseException:
            self.stop()
            raise
        if reply["outcome"] != "ok":
            if reply["outcome"] != "skipped":
                self.stop()
            raise ModelError(reply["reason"], reply["outcome"])
        return reply

    def _start_process(self) -> None:
        if self._is_cancelled:
            raise CommandError("interrupted")
        config = self._config
        # Lazy binding would put the dynamic loader into the first trace.
        options = ["-E", "LD_BIND_NOW=1", *get_plugin_option(config.trace_plugin, self.trace_path)]
        # In a reserved address space, every guest has the same addresses, and so cache sets.
        options += ["-R", "16G"]
        self._process = subprocess.Popen(
            [*config.emulator, *options, *config.program, "worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=_get_environment(),
        )
        assert self._process.stdin and self._process.stdout
        for pipe in (self._process.stdin, self._process.stdout):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def _read_reply(self) -> Message:
        assert self._process and self._process.stdout
        output, line = self._process.stdout, b""
        timeout_s = self._config.timeout_s
        deadline = time.monotonic() + timeout_s
        while not line.endswith(b"\n"):
            if not select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise ModelError(f"no answer within {timeout_s:g} s (--timeout)", "hung")
            data = output.read(_PIPE_BYTES)
            if not data:
                status = self._process.wait()
                if status in _PLUGIN_EXIT_REASONS:
                    raise ModelError(_PLUGIN_EXIT_REASONS[status])
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                raise ModelError(f"the process ended: {cause}", "crashed")
            line += data
        reply: Message = json.loads(line)
        return reply

    def stop(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()
        self._process = self._start_request = self._network = None

    def cancel(self) -> None:
        """May be called from any thread."""
        self._is_cancelled = True
        if process := self._process:
            process.kill()
