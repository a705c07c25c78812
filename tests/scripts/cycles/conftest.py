"""Traces small AArch64 programs with the real plug-in."""

import subprocess

import pytest

from convbench.cycles.guest import get_plugin_option
from convbench.cycles.host_tools import build_trace_plugin, get_qemu_command
from convbench.cycles.trace import read_trace

PROGRAM = """
    .arch armv8.6-a+fp16
    .bss
    .balign 65536
buffer:
    .skip 1 << 26
    .text
    .globl _start
_start:
    sub sp, sp, 256
    adrp x19, buffer
    mov x8, 0xcb00
    svc 0
    {body}
    mov x8, 0xcb01
    svc 0
    mov x0, 0
    mov x8, 93
    svc 0
"""


@pytest.fixture(scope="session")
def trace_assembly(tmp_path_factory):
    """Returns a function that traces `body`, for which x19 points to 64 MiB of zeros. `inputs` are
    further arguments of the compiler."""

    def trace(body, *inputs):
        directory = tmp_path_factory.mktemp("trace,")  # a comma separates qemu's options
        source, program, output = (directory / name for name in ("main.s", "main", "trace"))
        source.write_text(PROGRAM.format(body=body))
        options = ("--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld-22")
        subprocess.run(["clang-22", *options, source, *inputs, "-o", program], check=True)
        plugin = get_plugin_option(build_trace_plugin(), output)
        subprocess.run([*get_qemu_command(), *plugin, program], check=True)
        return read_trace(output)

    return trace
