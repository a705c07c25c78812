"""Exit statuses, and the exceptions that end a command with one."""

import os
import signal
import sys
from collections.abc import Callable
from enum import IntEnum

_BROKEN_PIPE_STATUS = 141  # 128 + SIGPIPE, which Windows does not define


class Status(IntEnum):
    OK = 0
    FAILED = 1  # a wrong result, a crashed case or a regression
    USAGE = 2  # bad usage or input
    INCONCLUSIVE = 3  # nothing measured, not comparable, or neither shown nor ruled out


class CommandError(Exception):
    """Ends the command with one line that names the cause."""

    def __init__(self, message: str, status: Status = Status.USAGE) -> None:
        super().__init__(message)
        self.status = status


def call_for_status(program: str, function: Callable[[], int]) -> int:
    """Returns the status of `function`, or prints its exception and returns the status for that.

    Python's own status for an uncaught exception is 1, which here means a regression.
    """
    status = Status.USAGE
    try:
        result = function()
        sys.stdout.flush()
        return result
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE_STATUS
    except CommandError as error:
        message, status = str(error), error.status
    except OSError as error:
        message = (f"{error.filename}: " if error.filename else "") + str(error.strerror or error)
    except MemoryError:
        message = "out of memory"
    except ImportError as error:
        message = "cannot load a Python library: " + str(error).strip().rpartition("\n")[2]
    print(f"{program}: {message}", file=sys.stderr)
    return status
