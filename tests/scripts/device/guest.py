"""An emulated phone: Linux with 16 KB pages and a PMU under qemu, with a real adbd.

Its user is Android's shell user, and its shell and tools are mksh and toybox, as on Android. It has
no /bin, /lib, /tmp or HOME. getprop, dumpsys and cmd are the stand-ins in android/.
"""

import contextlib
import lzma
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from convbench.cross.sysroot import TRIPLET, fetch_packages

HERE = Path(__file__).parent
MODULES = ("virtio_mmio", "failover", "net_failover", "virtio_net")
KERNEL = "?reverse-depends(?exact-name(linux-image-arm64-16k))"
UNSHARE = ("unshare", "--map-root-user", "--net", "--mount")
# The system's own programs are pointed away from the usual paths, which then need not exist.
MOVES = {
    b"/bin/sh\0": b"/adb/sh\0",
    b"/lib/ld-linux": b"/adb/ld-linux",
    b"/lib/aarch64-linux-gnu": b"/adb/aarch64-linux-gnu",
}


def compile_static(output, *arguments):
    command = [f"{TRIPLET}-gcc", "-O2", "-D_GNU_SOURCE", "-static", "-o", output, *arguments]
    subprocess.run(command, check=True)


def install(source, target):
    content = source.read_bytes()
    for old, new in MOVES.items():
        content = content.replace(old, new)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)
    target.chmod(0o755)


def fill_system(root):
    tree = fetch_packages("trixie", ["adbd", "mksh", "toybox"])
    libraries = tree / "usr/lib" / TRIPLET
    for path in libraries.glob("**/*.so.*"):
        if re.search(r"\.so\.\d+$", path.name):
            install(path, root / "adb" / TRIPLET / path.relative_to(libraries))
    install(libraries / "ld-linux-aarch64.so.1", root / "adb/ld-linux-aarch64.so.1")
    install(tree / "usr/lib/android-sdk/platform-tools/adbd", root / "adb/adbd")
    (root / "adb/sh").symlink_to("/system/bin/sh")

    programs = root / "system/bin"
    install(tree / "usr/bin/mksh", programs / "sh")
    install(tree / "usr/bin/toybox", programs / "toybox")
    names = subprocess.check_output(["qemu-aarch64", "-L", tree, tree / "usr/bin/toybox"])
    for name in names.decode().split():
        (programs / name).symlink_to("toybox")
    shutil.copytree(HERE / "android", programs, dirs_exist_ok=True)


def boot_files(directory):
    """The kernel and the initramfs."""
    kernel = fetch_packages("trixie", [KERNEL], dependencies=False)
    root = directory / "root"
    for name in ("boot/modules", "proc", "sys", "dev", "sdcard", "data/local/tmp"):
        (root / name).mkdir(parents=True)
    for order, name in enumerate(MODULES):
        module = next(kernel.glob(f"usr/lib/modules/**/{name}.ko.xz"))
        (root / f"boot/modules/{order}.ko").write_bytes(lzma.decompress(module.read_bytes()))
    busybox = fetch_packages("trixie", ["busybox-static"], dependencies=False)
    shutil.copy(busybox / "usr/bin/busybox", root / "boot")
    compile_static(root / "boot/as_shell_user", HERE / "as_shell_user.c")
    install(HERE / "init.sh", root / "init")
    fill_system(root)
    pack = "chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs"
    subprocess.run(pack, shell=True, cwd=root, check=True)
    return next(kernel.glob("boot/vmlinuz-*")), directory / "initramfs"


class Lab:
    """An adb server and its guests, in a network of their own and with no USB device in sight."""

    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        self.kernel, self.initramfs = boot_files(directory)
        self.ports = iter(range(6555, 6600))
        env = {k: v for k, v in os.environ.items() if not k.startswith(("ADB_", "ANDROID_"))}
        server = self.spawn(
            *(*UNSHARE, "sh", "-ec"),
            "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up\n"
            "[ ! -d /dev/bus/usb ] || mount -t tmpfs none /dev/bus/usb\n"
            "exec adb nodaemon server",
            env=env | {"HOME": str(directory), "ADB_MDNS": "0"},
        )
        self.inside = ["nsenter", f"--target={server.pid}", "--user", "--net", "--mount"]
        self.inside.append("--preserve-credentials")
        self.await_server(server)
        client = directory / "bin/adb"
        client.parent.mkdir()
        command = shlex.join([*self.inside, shutil.which("adb")])
        client.write_text(f'#!/bin/sh\necho "$@" >>{directory}/calls\nexec {command} "$@"\n')
        client.chmod(0o755)
        self.env = env | {"PATH": f"{client.parent}:{env['PATH']}"}

    def spawn(self, *command, **options):
        with (self.directory / "log").open("a") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def await_server(self, server):
        """Only a process that has become adb is sure to be inside the namespaces."""
        process = Path(f"/proc/{server.pid}")
        while (process / "comm").read_text() != "adb\n" or ":13AD " not in (
            process / "net/tcp"  # port 5037
        ).read_text():
            assert server.poll() is None, (self.directory / "log").read_text()
            time.sleep(0.05)

    def adb(self, *args):
        options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        return subprocess.run(["adb", *args], env=self.env, timeout=300, check=False, **options)

    def take_calls(self):
        """The adb command lines since this was last asked."""
        calls = (self.directory / "calls").read_text()
        (self.directory / "calls").write_text("")
        return calls

    def boot(self, cpu):
        """Starts a guest, and returns its serial once it is attached."""
        serial = f"127.0.0.1:{next(self.ports)}"
        guest = self.spawn(
            *self.inside,
            *("qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-m", "1G"),
            # The PMU counts instructions only under -icount, and then those of every core, so
            # there is one core. 16 ns an instruction is about the host's pace.
            *("-icount", "shift=4", "-nographic", "-nodefaults", "-serial", "stdio", "-no-reboot"),
            *("-kernel", self.kernel, "-initrd", self.initramfs),
            *("-append", "quiet panic=-1 cryptomgr.notests"),
            *("-netdev", f"user,id=n,restrict=on,hostfwd=tcp:{serial}-:5555"),
            *("-device", "virtio-net-device,netdev=n"),
        )
        deadline = time.monotonic() + 600
        while not self.connect(serial):
            alive = guest.poll() is None and time.monotonic() < deadline
            assert alive, (self.directory / "log").read_text()
            time.sleep(0.5)
        return serial

    def connect(self, serial):
        self.adb("disconnect", serial)
        self.adb("connect", serial)
        return self.adb("-s", serial, "shell", "echo up").stdout == "up\n"


@contextlib.contextmanager
def lab(directory):
    with contextlib.ExitStack() as stack:
        yield Lab(directory, stack)
