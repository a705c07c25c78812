"""Runs one command and turns its errors into a message and an exit status."""

import io
import os
import sys
from pathlib import Path

if not __package__:  # started by path, as the executable does
    # Without -P, sys.path[0] is this package, whose html/ would shadow the standard library's.
    sys.path[: 0 if sys.flags.safe_path else 1] = [str(Path(__file__).resolve().parent.parent)]

from convbench.commands import COMMANDS, run_command
from convbench.errors import CommandError, Status, call_for_status


def format_overview() -> str:
    lines = [f"  {name:<9}{command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: convbench COMMAND [ARGS]", "", *lines])


def dispatch(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        print(format_overview(), file=sys.stdout if argv else sys.stderr)
        return Status.OK if argv else Status.USAGE
    name, *rest = argv
    if name not in COMMANDS:
        raise CommandError(
            f"the scripts have no command '{name}', only {', '.join(COMMANDS)}; "
            "measuring on this host needs the compiled convbench"
        )
    return run_command(name, rest)


def main(argv: list[str]) -> int:
    # No command needs BLAS, whose library reserves memory for each of its threads as it loads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what the locale cannot write
        sys.stdout.reconfigure(errors="backslashreplace")
    return call_for_status("convbench", lambda: dispatch(argv))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
