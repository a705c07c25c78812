"""Runs every cmocka program: as built, under the sanitizers, and on an emulated AArch64 core."""

import platform
import re

import pytest

from arm import arm_build
from builds import ROOT

PROGRAMS = sorted(
    str(path.relative_to(ROOT).with_suffix("")) for path in ROOT.glob("tests/**/test_*.c")
)
# These take the name of an instruction set, so that each set is a separate pytest case.
ISA_PROGRAMS = [
    "tests/bench/verify/test_random_convolutions",
    "tests/kernels/test_driver",
    "tests/kernels/test_fusion",
    "tests/kernels/test_int8",
    "tests/kernels/test_kernels",
    "tests/kernels/test_operators",
    "tests/kernels/test_threads",
    "tests/kernels/test_winograd",
]
INT8_ISAS = {"x86_64": ["avx2"], "aarch64": ["neon", "neondot", "neoni8mm"]}
KERNEL_DIRECTORIES = {"x86_64": "kernels/x86", "aarch64": "kernels/arm"}


def list_isas(machine):
    directory = KERNEL_DIRECTORIES.get(machine)
    headers = sorted((ROOT / directory).glob("*.h")) if directory else []
    text = "".join(header.read_text() for header in headers)
    return re.findall(r"^#define ISA +(\w+)$", text, re.M)


def list_commands(programs, machine):
    isas = dict.fromkeys(ISA_PROGRAMS, list_isas(machine))
    isas["tests/kernels/test_int8"] = INT8_ISAS.get(machine)
    return [f"{program} {isa}".strip() for program in programs for isa in isas.get(program) or [""]]


def run_program(build, command):
    """Fails if any cmocka test fails, and otherwise skips if any was skipped."""
    program, *arguments = command.split()
    result = build.run(*arguments, program=program)
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    assert "[  PASSED  ]" in result.stderr
    if skipped := re.findall(r"^\[  SKIPPED \] (.*)", result.stdout, re.M):
        pytest.skip("; ".join(skipped))


@pytest.mark.parametrize("command", list_commands(PROGRAMS, platform.machine()))
def test_native(native, command):
    run_program(native, command)


@pytest.mark.parametrize("command", list_commands(PROGRAMS, platform.machine()))
def test_sanitized(sanitized, command):
    run_program(sanitized, command)


@pytest.mark.parametrize("command", list_commands(PROGRAMS, "aarch64"))
def test_arm_gcc(command):
    run_program(arm_build(), command)


@pytest.mark.parametrize("command", list_commands(ISA_PROGRAMS, "aarch64"))
def test_arm_clang(command):
    run_program(arm_build("trixie", "clang", targets=ISA_PROGRAMS), command)


@pytest.mark.parametrize("program", ISA_PROGRAMS)
def test_an_instruction_set_that_the_cpu_lacks_is_a_reported_skip(program):
    with pytest.raises(pytest.skip.Exception, match=r"^this CPU lacks neonfhm$"):
        run_program(arm_build(cpu="cortex-a76"), f"{program} neonfhm")
