"""This machine's instruction set, and the binutils that read its code."""

import platform
import shutil
import subprocess

from convbench.annotate import aarch64, x86
from convbench.errors import CommandError

_IS_ARM = platform.machine() == "aarch64"

OBJDUMP_OPTIONS = aarch64.OBJDUMP_OPTIONS if _IS_ARM else x86.OBJDUMP_OPTIONS
PTRACE_REGISTERS = aarch64.PTRACE_REGISTERS if _IS_ARM else x86.PTRACE_REGISTERS
SYSTEM_CALL = aarch64.SYSTEM_CALL if _IS_ARM else x86.SYSTEM_CALL
decode = aarch64.decode if _IS_ARM else x86.decode


def run_binutil(name: str, *args: str, may_fail: bool = False) -> str:
    if not (program := shutil.which(name)):
        raise CommandError(f"`annotate` needs {name}, from the package binutils")
    result = subprocess.run(
        [program, *args], capture_output=True, text=True, errors="replace", check=False
    )
    if result.returncode and not may_fail:
        raise CommandError(f"{name} failed: {result.stderr.strip()}")
    return result.stdout
