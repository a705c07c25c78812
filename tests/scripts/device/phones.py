"""Scripted phones, and the way to run `device` on them or on a guest."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from arm import SCRIPTS
from convbench.bundle import archive

HERE = Path(__file__).parent
CAPTURE = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def start_device(*args, script=SCRIPTS[1], **options):
    # Tests that run in the background inherit signals that are ignored. -S hides every library.
    command = ["env", "--default-signal", SCRIPTS[0], "-S", script, "device", *map(str, args)]
    return subprocess.Popen(command, **CAPTURE | options)


def wait_for_exit(process):
    try:
        stdout, stderr = process.communicate(timeout=400)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def wait_until(condition, pause_s=0.05):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause_s)


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def create_fake_bundle(directory, comment=""):
    write_program(directory / archive.LOADER, '#!/bin/sh\nshift 3\nexec "$@"\n')
    write_program(
        directory / archive.EXECUTABLE, (HERE / "fake_convbench.sh").read_text() + comment
    )
    return archive.write_manifest(directory, {})


class Phone:
    def __init__(self, directory, serial, state):
        self.directory = directory
        (directory / "tmp").mkdir(parents=True)
        (directory / "serial").write_text(serial)
        (directory / "state").write_text(state)
        self.set_behaviour("")
        self.install_tool("uname", "echo aarch64")
        for tool in (HERE / "android").iterdir():
            self.install_tool(tool.name, tool.read_text())

    def install_tool(self, tool, script):
        write_program(self.directory / "bin" / tool, f"#!/bin/sh\n{script}\n")

    def set_behaviour(self, script):
        (self.directory / "behaviour").write_text(script)

    def set_hanging(self, before=""):
        """The run starts a worker and waits for it."""
        self.set_behaviour(
            f'{before}\nsleep 600 &\necho $$ $! >"$PHONE/p"; mv "$PHONE"/p "$PHONE"/pids; wait'
        )

    def await_run(self):
        wait_until((self.directory / "pids").exists)

    def is_running(self):
        def alive(pid):
            try:
                return " Z " not in Path(f"/proc/{pid}/stat").read_text()
            except OSError:
                return False

        return any(map(alive, (self.directory / "pids").read_text().split()))

    def arguments(self):
        return (self.directory / "arguments").read_text().split("\0")[1:-1]

    def read_log(self, name):
        log = self.directory / f"{name}.log"
        return log.read_text().split() if log.exists() else []


class FakeHost:
    """A host with the fake adb, and a bundle of the fake executable."""

    def __init__(self, directory):
        self.directory = directory
        self.phones = directory / "phones"
        self.phones.mkdir()
        adb = shlex.join([sys.executable, "-IS", str(HERE / "fake_adb.py")])
        write_program(directory / "bin/adb", f'#!/bin/sh\nexec {adb} "$@"\n')
        self.bundle = create_fake_bundle(directory / "bundle").directory
        self.env = {
            "PATH": f"{directory}/bin:{os.environ['PATH']}",
            "PHONES": str(self.phones),
            "XDG_CACHE_HOME": str(directory / "cache"),
        }

    def attach(self, serial, state="device usb:1-1 product:test model:Test_Phone"):
        transport_id = len(list(self.phones.glob("[0-9]*"))) + 1
        return Phone(self.phones / str(transport_id), serial, state)

    def start(self, *args, **options):
        ready = ["--bundle", self.bundle] if self.bundle else []
        return start_device(*ready, *args, env=self.env, cwd=self.directory, **options)

    def run(self, *args):
        return wait_for_exit(self.start(*args))

    def take_calls(self):
        calls = (self.phones / "calls").read_text().splitlines()
        (self.phones / "calls").unlink()
        return calls
