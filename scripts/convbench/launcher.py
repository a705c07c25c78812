"""The `convbench` command of a wheel. It imports little, because `ab` starts it for each worker."""

import os
import sys

PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "program", "bin", "convbench")


def main() -> int:
    if os.path.exists(PROGRAM):
        os.execve(
            PROGRAM, [PROGRAM, *sys.argv[1:]], os.environ | {"CONVBENCH_PYTHON": sys.executable}
        )
    if sys.argv[1:] == ["--version"]:
        from importlib import metadata

        print(f"convbench {metadata.version('convbench')} (scripts only)")
        return 0
    from convbench import __main__

    return __main__.main(sys.argv[1:])
