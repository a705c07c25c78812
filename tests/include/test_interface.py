"""convbench.h: its language standards, and plug-ins written for interface version 1."""

import subprocess
from pathlib import Path

import pytest

from builds import ROOT

COMPILERS = [("cc", "-xc", "-std=c11"), ("c++", "-xc++", "-std=c++17")]
INCLUDE = f"-I{ROOT}/include"

# The exported symbol as version 1 of the header laid it out. Every callback aborts.
VERSION_1_BINARY = """
#include <stdint.h>
#include <stdlib.h>
const struct {
    uint32_t size, version;
    const char *name;
    size_t overread_bytes;
    void (*callbacks[7])(void);
} convbench_backend = {
    sizeof convbench_backend, 1, "mine", 0, {abort, abort, abort, abort, abort, abort, abort}};
"""


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler[0])
def test_the_header_compiles_without_warnings(compiler):
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", INCLUDE]
    subprocess.run([*compiler, *flags, "-"], input="#include <convbench.h>", text=True, check=True)


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler[0])
def test_version_1_field_names_alias_the_version_2_fields(compiler, tmp_path):
    source = Path(__file__).with_name("version_1_source.c")
    subprocess.run([*compiler, "-O2", INCLUDE, source, "-o", tmp_path / "program"], check=True)
    assert subprocess.run([tmp_path / "program"], check=False).returncode == 0


def test_a_version_1_binary_is_rejected_before_any_call(native, tmp_path):
    path = tmp_path / "old.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=VERSION_1_BINARY, text=True, check=True)
    result = native.run("verify", "--plugin", path, "--conv", "in=1x6x6x8,out=8")
    assert result.returncode == 2
    assert "interface version 1" in result.stderr
    assert "rebuild" in result.stderr
