"""Samples and single-steps the threads of a descendant process.

ptrace needs no PMU, and works where kernel.perf_event_paranoid forbids perf_event_open.
"""

import contextlib
import ctypes
import errno
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from convbench.annotate import host
from convbench.errors import CommandError

Registers = dict[str, int]

_SINGLESTEP, _DETACH, _GETREGSET, _SEIZE, _INTERRUPT = 9, 17, 0x4204, 0x4206, 0x4207
_NT_PRSTATUS = 1
_WAIT_ALL = 0x40000000


def _read_stat_fields(directory: Path) -> list[str]:
    """Returns the fields after the name, starting with the state; none if the task has exited."""
    try:
        return (directory / "stat").read_text(errors="replace").rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def list_group_processes(process_group: int) -> list[int]:
    return [
        int(directory.name)
        for directory in Path("/proc").glob("[0-9]*")
        if _read_stat_fields(directory)[2:3] == [str(process_group)]
    ]


def list_running_threads(pid: int) -> list[int]:
    try:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [int(task.name) for task in tasks if _read_stat_fields(task)[:1] == ["R"]]


class Tracer:
    """Is attached to one thread at a time, and only while that thread is stopped. Its methods
    raise ProcessLookupError if the thread has exited."""

    def __init__(self) -> None:
        self._ptrace = ctypes.CDLL(None, use_errno=True).ptrace
        self._ptrace.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p]
        self._ptrace.restype = ctypes.c_long
        self._values = (ctypes.c_uint64 * len(host.PTRACE_REGISTERS))()
        self._iovec = (ctypes.c_size_t * 2)(
            ctypes.addressof(self._values), ctypes.sizeof(self._values)
        )
        self._thread = 0
        self._pending_signal = 0

    def _request(self, request: int, address: int = 0, data: int = 0) -> None:
        if self._ptrace(request, self._thread, address, data) == 0:
            return
        number = ctypes.get_errno()
        if number == errno.ESRCH or _read_stat_fields(Path(f"/proc/{self._thread}"))[:1] in (
            [],
            ["Z"],
        ):
            raise ProcessLookupError
        raise CommandError(
            f"cannot sample the worker: ptrace: {os.strerror(number)}; it needs "
            "kernel.yama.ptrace_scope of at most 1, and no other debugger. --core needs neither"
        )

    def _wait_for_signal(self) -> int:
        """Returns the signal that the thread is about to get, or 0 for another kind of stop."""
        status = os.waitpid(self._thread, _WAIT_ALL)[1]
        if not os.WIFSTOPPED(status):
            raise ProcessLookupError
        return 0 if status >> 16 else os.WSTOPSIG(status)

    @contextlib.contextmanager
    def stop_thread(self, thread: int) -> Iterator[None]:
        self._thread, self._pending_signal = thread, 0
        self._request(_SEIZE)
        try:
            self._request(_INTERRUPT)
            self._pending_signal = self._wait_for_signal()
            yield
        finally:
            # It fails only if the thread is dying. Its parent cannot reap it until we have.
            if self._ptrace(_DETACH, thread, 0, self._pending_signal) != 0:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(thread, _WAIT_ALL)

    def read_registers(self) -> Registers:
        self._request(_GETREGSET, _NT_PRSTATUS, ctypes.addressof(self._iovec))
        return dict(zip(host.PTRACE_REGISTERS, self._values, strict=True))

    def step_instruction(self) -> bool:
        """Returns False if a signal is pending, which the thread gets when it is resumed."""
        while not self._pending_signal:
            self._request(_SINGLESTEP)
            if (number := self._wait_for_signal()) == signal.SIGTRAP:
                return True
            self._pending_signal = number
        return False
