"""Usage: api_flags.py LIBRARY COMPILER [FLAG]...

Prints the definitions that describe XNNPACK's API to the adapter; library.h explains each.
"""

import subprocess
import sys
from pathlib import Path

from library_files import BuildError

# The generations differ in the number of arguments that these functions take.
ARGUMENT_COUNTS = {
    "RESHAPES": ("xnn_reshape_runtime", 1),
    "CODE_CACHE": ("xnn_create_fully_connected_nc_f32", 12),
    "ALIGNMENT": ("xnn_reshape_convolution2d_nhwc_f32", 9),
    "UNARY_TABLE": ("xnn_create_unary_elementwise_nc", 9),
    "CONCATENATE": ("xnn_define_concatenate", 6),
    "PAD_RANK": ("xnn_define_static_constant_pad_v2", 8),
}
# Every supported generation declares one of these.
MARKER_FUNCTIONS = ("xnn_create_unary_elementwise_nc", "xnn_create_convolution2d_nhwc_qc8")


def check_syntax(compiler: list[str], expression: str) -> subprocess.CompletedProcess[str]:
    code = f"#include <xnnpack.h>\nvoid probe(void) {{ (void)({expression}); }}\n"
    command = [*compiler, "-fsyntax-only", "-w", "-xc", "-"]
    return subprocess.run(command, input=code, capture_output=True, text=True, check=False)


def detect_api_flags(library: Path, compiler: list[str]) -> list[str]:
    """`compiler` is a command whose flags let it find xnnpack.h."""
    if all(check_syntax(compiler, name).returncode for name in MARKER_FUNCTIONS):
        if diagnostics := check_syntax(compiler, "0").stderr:
            print(diagnostics, file=sys.stderr)
            raise BuildError("xnnpack.h does not compile")
        raise BuildError(
            "This XNNPACK has an API in between those that convbench knows. "
            "Use one of early 2022, or of November 2024 or later."
        )
    values = {"SHARED": library.suffix != ".a"}
    for name, (function, count) in ARGUMENT_COUNTS.items():
        call = f"(&{function})({', '.join('0' * count)})"
        values[name] = check_syntax(compiler, call).returncode == 0
    return [f"-DXNNPACK_{name}={value:d}" for name, value in values.items()]


if __name__ == "__main__":
    try:
        print(*detect_api_flags(Path(sys.argv[1]), sys.argv[2:]))
    except BuildError as error:
        sys.exit(str(error))
