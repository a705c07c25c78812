"""Compiles plug-ins for tests."""

import subprocess

from builds import ROOT


def compile_plugin(source, output_path, *flags, compiler="cc"):
    """`source` is relative to the repository."""
    command = [compiler, "-std=gnu2x", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{ROOT}/include"]
    subprocess.run([*command, "-o", output_path, ROOT / source, *flags], check=True)
    return output_path
