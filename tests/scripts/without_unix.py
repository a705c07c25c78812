"""Usage: without_unix.py COMMAND [ARGS]

Runs a script command without the modules and attributes that Python lacks on Windows. Libraries
keep them, because they select their own Windows code by sys.platform.
"""

import asyncio
import builtins
import runpy
import types
from pathlib import Path

UNIX_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
UNIX_ATTRIBUTES = {
    "os": {
        *("O_NONBLOCK", "chown", "fork", "getegid", "geteuid", "getgid", "getloadavg", "getuid"),
        *("killpg", "mkfifo", "nice", "sched_getaffinity", "setsid", "statvfs", "sysconf", "uname"),
    },
    "signal": {"SIGALRM", "SIGCHLD", "SIGHUP", "SIGKILL", "SIGPIPE", "SIGQUIT", "alarm"},
}
MAIN = Path(__file__).resolve().parents[2] / "scripts/convbench/__main__.py"
PACKAGE_PREFIX = f"{MAIN.parent}/"
real_import = builtins.__import__


def import_as_on_windows(name, globals=None, locals=None, fromlist=(), level=0):
    # No Path here: Python 3.13's constructor imports a module, which would recurse.
    is_project_code = ((globals or {}).get("__file__") or "").startswith(PACKAGE_PREFIX)
    if is_project_code and name in UNIX_MODULES:
        raise ModuleNotFoundError(f"No module named '{name}'")
    module = real_import(name, globals, locals, fromlist, level)
    if not (is_project_code and name in UNIX_ATTRIBUTES):
        return module
    hidden = UNIX_ATTRIBUTES[name]
    return types.SimpleNamespace(**{k: v for k, v in vars(module).items() if k not in hidden})


def refuse_signal_handler(*_):
    raise NotImplementedError


builtins.__import__ = import_as_on_windows
asyncio.SelectorEventLoop.add_signal_handler = refuse_signal_handler
runpy.run_path(str(MAIN), run_name="__main__")
