"""The adb client: which devices there are, and a shell and file transfer on one of them."""

import asyncio
import contextlib
import os
import re
import secrets
import shutil
import subprocess
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from convbench.errors import CommandError, Status

_TIMEOUT_S = 120  # for anything but a run or a transfer
_ADVICE = {
    "unauthorized": "unlock it and accept the prompt for USB debugging",
    "offline": "plug it in again, or try `adb reconnect offline`",
    "no permissions": "add a udev rule for it, and join the group plugdev",
}
# A serial may be any text, so the state is the last word before the fields such as usb:1-2.
_DEVICE_LINES = (
    re.compile(r"(.*?)\s+(no permissions)\b(.*)"),
    re.compile(r"(.*)\s([a-z]+)((?:\s+\S*[:\d]\S*)*)\s*"),
)
# Not adb's placeholders, such as "(no serial number)" and "????????????".
_USABLE_SERIAL = re.compile(r"[\w\[][\w .:%()\[\]-]*", re.ASCII)
_LINKER_WARNING = re.compile(r"(?m)^WARNING: linker\b.*\n?")


class ConnectionLost(CommandError):
    def __init__(self, device_name: str, detail: str) -> None:
        last_line = strip_linker_warnings(detail).rpartition("\n")[2]
        cause = f" ({last_line})" if last_line else ""
        super().__init__(f"lost the connection to {device_name}{cause}", Status.INCONCLUSIVE)


@dataclass(frozen=True)
class Device:
    serial: str
    state: str
    model: str
    transport_id: int | None  # adb has listed it since 2017
    has_unique_serial: bool = True

    @property
    def ready(self) -> bool:
        return self.state == "device"

    @property
    def needs_transport_id(self) -> bool:
        usable = self.has_unique_serial and _USABLE_SERIAL.fullmatch(self.serial)
        return not usable and self.transport_id is not None

    @property
    def selector(self) -> tuple[str, str]:
        """The options that select it, for adb and for `convbench device`."""
        return ("-t", str(self.transport_id)) if self.needs_transport_id else ("-s", self.serial)

    @property
    def name(self) -> str:
        """Unique among the attached devices."""
        return f"{self.serial}-t{self.transport_id}" if self.needs_transport_id else self.serial

    @property
    def file_tag(self) -> str:
        return re.sub(r"[^\w.-]", "_", self.name)

    def __str__(self) -> str:
        advice = f": {_ADVICE[self.state]}" if self.state in _ADVICE else ""
        details = [
            self.model,
            "" if self.ready else self.state + advice,
            " ".join(self.selector) if self.needs_transport_id else "",
        ]
        return f"{self.serial} ({', '.join(filter(None, details)) or 'ready'})"


def find_adb() -> str:
    sdks = [
        os.environ.get("ANDROID_HOME"),
        "~/Library/Android/sdk",
        "~/Android/Sdk",
        "~/AppData/Local/Android/Sdk",
    ]
    directories = [os.path.expanduser(f"{sdk}/platform-tools") for sdk in sdks if sdk]
    program = shutil.which("adb") or shutil.which("adb", path=os.pathsep.join(directories))
    if program is None:
        raise CommandError(
            "adb is not on PATH: install Android's platform tools (Debian's package: adb; "
            "Homebrew's: android-platform-tools)"
        )
    return program


def list_devices(program: str) -> list[Device]:
    try:
        result = subprocess.run(
            [program, "devices", "-l"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise CommandError("`adb devices` does not answer: try `adb kill-server`") from error
    _, title, rows = decode_output(result.stdout).partition("List of devices attached")
    if result.returncode != 0 or not title:
        output = decode_output(result.stderr + result.stdout).strip()
        raise CommandError(f"`adb devices` failed: {output}")
    devices = list(filter(None, map(_parse_device, rows.split("\n"))))
    # Serials that would give the same report file count as equal too.
    counts = Counter(device.file_tag.casefold() for device in devices)
    return [
        replace(device, has_unique_serial=counts[device.file_tag.casefold()] == 1)
        for device in devices
    ]


def _parse_device(line: str) -> Device | None:
    match = next(filter(None, (pattern.fullmatch(line) for pattern in _DEVICE_LINES)), None)
    if match is None or line.startswith("* daemon"):
        return None
    serial, state, rest = match.groups()
    fields = dict(re.findall(r"(\w+):(\S+)", rest))
    transport_id = int(fields["transport_id"]) if "transport_id" in fields else None
    return Device(serial.strip(), state, fields.get("model", ""), transport_id)


def select_devices(
    devices: Sequence[Device], serial: str | None, transport_id: int | None, select_all: bool
) -> list[Device]:
    """With `select_all` this includes devices that are not ready, so that each is reported."""
    attached = f"attached: {'; '.join(map(str, devices))}"
    if not devices:
        raise CommandError("no device is attached: plug one in, with USB debugging turned on")
    selected = [
        device
        for device in devices
        if serial in (None, device.serial) and transport_id in (None, device.transport_id)
    ]
    if not selected:
        key = f"serial '{serial}'" if serial else f"transport ID {transport_id}"
        raise CommandError(f"no device has the {key}; {attached}")
    if len(selected) > 1 and not select_all:
        raise CommandError(f"choose a device with -s SERIAL or -t ID, or take --all; {attached}")
    if not any(device.ready for device in selected):
        subject = "no device is" if select_all else f"{selected[0].name} is not"
        raise CommandError(f"{subject} ready; {attached}")
    if len({device.selector for device in selected}) < len(selected):
        raise CommandError(
            f"this adb lists no transport IDs for equal serials: update it; {attached}"
        )
    return selected


def decode_output(output: bytes) -> str:
    """Old devices answer through a terminal, which puts a CR before each LF."""
    return re.sub(r"\r+\n", "\n", output.decode(errors="replace"))


def strip_linker_warnings(stderr: str) -> str:
    """On some devices every tool prints these, so they explain no failure."""
    return _LINKER_WARNING.sub("", stderr).strip()


class ShellResult(NamedTuple):
    status: int
    stdout: str
    stderr: str  # for messages; never parse it


@dataclass(frozen=True)
class Adb:
    program: str
    device: Device

    @contextlib.asynccontextmanager
    async def start(
        self, *args: str, stdin: int = subprocess.DEVNULL, stderr: int = subprocess.STDOUT
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        """Runs an adb client for the duration of the block. Ctrl-C does not reach it."""
        process = await asyncio.create_subprocess_exec(
            *(self.program, *self.device.selector, *args),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,  # Unix only, as the flag below is Windows only
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                if process.returncode is None:
                    process.terminate()
            await process.communicate()

    async def _run(self, *args: str) -> tuple[str, str]:
        """Returns stdout and stderr. The exit status is of no use: old versions always exit 0."""
        async with self.start(*args, stderr=subprocess.PIPE) as process:
            stdout, stderr = await process.communicate()
        return decode_output(stdout), decode_output(stderr)

    async def run_shell(self, script: str) -> ShellResult:
        marker = secrets.token_hex(4)
        # An old adbd merges the two streams, so the device separates them.
        command = (
            f"echo {marker}; {{ errors=$( (\n{script}\n) 2>&1 >&3); }} 3>&1; "
            f'echo {marker} $?; echo "$errors"'
        )
        try:
            stdout, stderr = await asyncio.wait_for(self._run("shell", command), _TIMEOUT_S)
        except TimeoutError:
            stdout, stderr = "", f"no answer in {_TIMEOUT_S} s"
        if match := re.search(rf"(?s){marker}\n(.*){marker} (\d+)\n(.*)", stdout):
            return ShellResult(int(match[2]), match[1].strip(), strip_linker_warnings(match[3]))
        raise ConnectionLost(self.device.name, f"{stdout.rpartition(marker)[2]}\n{stderr}")

    async def push(self, source: Path, target: str) -> str:
        """Returns what adb printed."""
        return "".join(await self._run("push", str(source.resolve()), target)).strip()

    async def pull(self, source: str, target: Path) -> str:
        """Returns what adb printed."""
        return "".join(await self._run("pull", source, str(target.resolve()))).strip()
