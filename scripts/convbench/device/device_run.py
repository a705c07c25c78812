"""One job on one device, from locking the device to the report on the host."""

import functools
import json
import shlex
import tempfile
from pathlib import Path
from typing import Any

from convbench.device import facts
from convbench.device.adb import Adb
from convbench.device.console import Console
from convbench.device.job import Job
from convbench.device.resume import check_same_device
from convbench.device.session import Session, SessionOptions, open_session
from convbench.device.translate import Translator, replace_names
from convbench.errors import CommandError, Status
from convbench.files import STDOUT, read_json, write_report


async def run_on_device(
    adb: Adb, job: Job, options: SessionOptions, report: Path | None, console: Console
) -> int:
    """Returns the command's exit status."""
    async with open_session(
        adb, options, functools.partial(console.log, adb.device.name)
    ) as session:
        status = await DeviceRun(session, job, report, console).execute(options.fixed_performance)
    if status > 128:
        raise CommandError(
            f"signal {status % 128} ended the run on {adb.device.name}", Status.FAILED
        )
    if status > max(Status):
        raise CommandError(f"the bundle cannot start on {adb.device.name}", Status.INCONCLUSIVE)
    return status


class DeviceRun:
    def __init__(self, session: Session, job: Job, report: Path | None, console: Console) -> None:
        self._session = session
        self._job = job
        self._report = report
        self._remote_report = f"{session.scratch}/report.json"
        self._names = {**job.names, self._remote_report: str(report)}
        self._live = console.live
        self._log = functools.partial(console.log, session.adb.device.name)
        self._stdout = functools.partial(console.write, session.adb.device.name, "stdout")
        self._stderr = functools.partial(console.write, session.adb.device.name, "stderr")

    async def execute(self, fixed_performance: bool) -> int:
        adb = self._session.adb
        await self._sync_files()
        device_facts, before = await facts.read_identity(adb), await facts.read_state(adb)
        if self._job.resumed_report:
            check_same_device(self._job.resumed_report, device_facts)
        self._log(f"on {adb.device.name}: {facts.format_summary(device_facts, before)}")
        status, captured = await self._run_command(await self._build_command())
        after = await facts.read_state(adb)
        device_facts |= {"fixed_performance": fixed_performance, "before": before, "after": after}
        warnings = facts.get_warnings(before, after)
        for warning in warnings:
            self._log(warning)

        if self._job.json_requested and status == Status.OK:
            self._print_json(_parse_json(captured) | {"device": device_facts})
        if self._report and (content := await self._fetch_report()):
            content["context"]["device"] = device_facts
            facts.add_temperatures(content["context"], before, after)
            content["context"].setdefault("notes", []).extend(warnings)
            self._write_report(content, self._report)
        elif self._report and status == Status.OK:
            raise CommandError(f"the run on {adb.device.name} left no report", Status.INCONCLUSIVE)
        return status

    async def _sync_files(self) -> None:
        files = self._job.files
        # A library left by an earlier run must not be loaded in place of one that was not sent.
        for directory in self._job.library_directories:
            await self._session.prune(directory, files)
        if stale := {
            target: files[target] for target in await self._session.find_stale_files(files)
        }:
            size = sum(path.stat().st_size for path in stale.values()) / 1e6
            self._log(f"pushing {len(stale)} of {len(files)} files ({size:.1f} MB)")
            await self._session.push(stale)

    async def _build_command(self) -> list[str]:
        job = self._job
        command = [*job.start, job.command]
        for letter, (build, start) in zip("ab", job.sides, strict=False):
            command.append(await self._session.write_launcher(f"side-{letter}", start))
            self._names[command[-1]] = str(build)
        command += job.options
        if self._report:
            command += ["-o", self._remote_report]
        if self._live and job.command not in ("info", "profile"):
            command.append("--progress")
        if job.command == "profile":
            self._log(f"the command line, for simpleperf or gdbserver: {shlex.join(command)}")
        return command

    async def _run_command(self, command: list[str]) -> tuple[int, str]:
        """The exit status, and stdout if it is to be replaced by JSON."""
        # That the report is written is true only once it is on the host.
        suppressed = {f"convbench: wrote {self._remote_report}{end}": "" for end in ("\n", "\r\n")}
        captured: list[str] = []
        capture = self._job.json_requested or self._report == STDOUT
        stdout = Translator(
            {} if capture else self._names | suppressed,
            captured.append if capture else self._stdout,
        )
        stderr = Translator(self._names | suppressed, self._stderr)
        try:
            status = await self._session.execute(command, stdout.feed, stderr.feed)
        finally:
            stdout.close()
            stderr.close()
        return status, "".join(captured)

    async def _fetch_report(self) -> Any:
        with tempfile.TemporaryDirectory() as work:
            copy = Path(work) / "report.json"
            if await self._session.fetch(self._remote_report, copy):
                return replace_names(read_json(copy), self._names)
        return None

    def _write_report(self, content: Any, path: Path) -> None:
        if path == STDOUT:
            self._print_json(content)
        else:
            self._log(write_report(path, content))

    def _print_json(self, value: object) -> None:
        self._stdout(json.dumps(value, indent=1) + "\n")


def _parse_json(output: str) -> Any:
    """An old device mixes its messages into stdout."""
    try:
        return json.JSONDecoder().raw_decode(output, output.index("{"))[0]
    except ValueError as error:
        raise CommandError(f"the device printed no JSON: {output.strip()}") from error
