"""Sole use of a device for one run: files to it, a program on it, a file from it."""

import asyncio
import contextlib
import hashlib
import os
import platform
import re
import secrets
import shlex
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from convbench.device.adb import Adb, ConnectionLost, decode_output, strip_linker_warnings
from convbench.errors import CommandError, Status

DEFAULT_DIRECTORY = "/data/local/tmp/convbench"

_START_TIMEOUT_S = 120
_CLEANUP_TIMEOUT_S = 20
_FILES_PER_CALL = 8  # old devices take commands of 4 KB at most
_UNDO_FIXED = "cmd power set-fixed-performance-mode-enabled false"
_GUARD_ERRORS = {
    "machine": "{device_name} is {detail}, and the bundle is for AArch64",
    "tools": "{device_name} lacks flock or md5sum: its system is too old",
    "unwritable": "cannot write to {directory} on {device_name} ({output}): "
    "name another directory with --dir",
    "noexec": "programs cannot run from {directory} on {device_name}, which is mounted noexec "
    "or barred by SELinux: name another directory with --dir",
    "busy": "{device_name} is in use by {detail}: allow more time with --wait SECONDS",
    "fixed": "cannot enable fixed-performance mode on {device_name}: {output}",
}

Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class SessionOptions:
    directory: str
    wait_s: int
    fixed_performance: bool


@dataclass(frozen=True)
class Session:
    adb: Adb
    directory: str  # lasts from run to run
    scratch: str  # new for this run and gone after it, so nothing in it is ever stale
    shell_path: str

    async def find_stale_files(self, files: Mapping[str, Path]) -> list[str]:
        """Which of these paths on the device differ from their files on the host."""
        targets = list(files)
        lines = []
        for first in range(0, len(targets), _FILES_PER_CALL):
            paths = shlex.join(targets[first : first + _FILES_PER_CALL])
            check = '{ [ -x "$f" ] || chmod 755 "$f"; } && md5sum <"$f" || echo none'
            result = await self.adb.run_shell(f"for f in {paths}; do {check}; done")
            lines += result.stdout.splitlines()
        digests = dict(zip(targets, (line[:32] for line in lines), strict=False))
        return [target for target in targets if digests.get(target) != _compute_md5(files[target])]

    async def prune(self, directory: str, keep: Collection[str]) -> None:
        """Removes the files in `directory` other than the paths in `keep`."""
        names = [
            path.removeprefix(f"{directory}/") for path in keep if path.startswith(f"{directory}/")
        ]
        kept = "|".join(map(shlex.quote, names))
        loop = f'for f in *; do case $f in {kept}) ;; *) rm -f "./$f" ;; esac; done'
        await self.adb.run_shell(f"cd {shlex.quote(directory)} && {loop}")

    async def push(self, files: Mapping[str, Path]) -> None:
        output = {target: await self.adb.push(source, target) for target, source in files.items()}
        for target in await self.find_stale_files(files):
            raise CommandError(f"cannot push {files[target]}: {output[target]}")

    async def write_launcher(self, name: str, command: Sequence[str]) -> str:
        """The path of a new script that adds its arguments to `command`."""
        path = f"{self.scratch}/{name}"
        lines = shlex.join([f"#!{self.shell_path}", f'exec {shlex.join(command)} "$@"'])
        script = f'f={shlex.quote(path)}; printf "%s\\n" {lines} >"$f" && chmod 755 "$f"'
        result = await self.adb.run_shell(script)
        if result.status != 0:
            raise CommandError(f"cannot write {path} on {self.adb.device.name}: {result.stderr}")
        return path

    async def execute(self, command: Sequence[str], stdout: Sink, stderr: Sink) -> int:
        """Passes on the command's output as it comes, and returns its exit status."""
        # adbd gives each shell a process group of its own, which is how guard.sh stops this one.
        script = (
            f"cd {shlex.quote(self.scratch)} && echo $$ >pid && unset LD_PRELOAD && "
            f'{{ TMPDIR="$PWD" {shlex.join(command)} </dev/null; echo $? >status; }}'
        )
        async with self.adb.start("shell", script, stderr=subprocess.PIPE) as process:
            await asyncio.gather(
                _forward_stream(process.stdout, stdout), _forward_stream(process.stderr, stderr)
            )
        status = (await self.adb.run_shell(f"cat {shlex.quote(self.scratch)}/status")).stdout
        if not status.isdigit():
            raise ConnectionLost(self.adb.device.name, "the run did not finish")
        return int(status)

    async def fetch(self, source: str, target: Path) -> bool:
        """Whether there was such a file."""
        status, digest, _ = await self.adb.run_shell(f"md5sum <{shlex.quote(source)}")
        if status != 0:
            return False
        output = await self.adb.pull(source, target)
        if not target.is_file() or _compute_md5(target) != digest[:32]:
            raise CommandError(f"cannot pull {source}: {output}", Status.INCONCLUSIVE)
        return True


@contextlib.asynccontextmanager
async def open_session(
    adb: Adb, options: SessionOptions, log: Callable[[str], None]
) -> AsyncIterator[Session]:
    """Waits for the device. However the block ends, the run is stopped and the device restored."""
    scratch = f"{options.directory}/convbench-run-{secrets.token_hex(4)}"
    async with adb.start(
        "shell", _build_guard_script(options, scratch), stdin=subprocess.PIPE
    ) as guard:
        assert guard.stdout
        shell_path = await _wait_for_lock(guard.stdout, adb.device.name, options, log)
        try:
            yield Session(adb, options.directory, scratch, shell_path)
        finally:
            if not await _release_lock(guard) and options.fixed_performance:
                undo = f"adb {shlex.join(adb.device.selector)} shell {_UNDO_FIXED}"
                log(f"fixed-performance mode may still be on; the next run or `{undo}` ends it")


def _build_guard_script(options: SessionOptions, scratch: str) -> str:
    settings = {
        "base": options.directory,
        "home": DEFAULT_DIRECTORY,
        "run": scratch,
        "owner": f"process {os.getpid()} on {platform.node()}, started {time.strftime('%F %T')}",
        "timeout_s": str(options.wait_s),
        "fixed": "1" if options.fixed_performance else "",
    }
    source = Path(__file__).with_name("guard.sh").read_text(encoding="utf-8")
    script = re.sub(r"(?m)^\s*(#.*\n)?", "", source)
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items()) + script


async def _wait_for_lock(
    lines: asyncio.StreamReader,
    device_name: str,
    options: SessionOptions,
    log: Callable[[str], None],
) -> str:
    """Reads the guard's output until it holds the lock. Returns the path of the device's shell."""
    output, waiting = "", False
    with contextlib.suppress(TimeoutError):
        while line := decode_output(await asyncio.wait_for(lines.readline(), _START_TIMEOUT_S)):
            tag, _, rest = line.strip().partition(" ")
            if tag == "@ready":
                return rest
            if tag == "@error":
                kind, _, detail = rest.partition(" ")
                message = _GUARD_ERRORS[kind].format(
                    device_name=device_name,
                    directory=options.directory,
                    detail=detail,
                    output="; ".join(strip_linker_warnings(output).splitlines()),
                )
                raise CommandError(message, Status.INCONCLUSIVE if kind == "busy" else Status.USAGE)
            if tag != "@waiting":
                output += line
            elif not waiting:
                waiting = True
                log(f"waiting up to {options.wait_s} s: {device_name} is in use by {rest}")
    raise ConnectionLost(device_name, output)


async def _release_lock(guard: asyncio.subprocess.Process) -> bool:
    """Whether the guard confirmed that it has cleaned up."""
    try:
        output, _ = await asyncio.wait_for(guard.communicate(b"\n"), _CLEANUP_TIMEOUT_S)
    except TimeoutError:
        return False
    return b"@done" in output


async def _forward_stream(stream: asyncio.StreamReader | None, sink: Sink) -> None:
    assert stream
    while chunk := await stream.read(1 << 16):
        sink(chunk)


def _compute_md5(path: Path) -> str:
    """The one digest that every Android can compute."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
