"""The commands that compare two builds: `ab` on this machine, `device ab`, and `cycles`."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from convbench import annotate, locations
from convbench.annotate.changes import has_code_changed
from convbench.annotate.modelled import model_case
from convbench.arguments import Argument, format_arguments
from convbench.commands import parse_command
from convbench.compare.comparison import Comparison
from convbench.compare.matching import match_paired, match_separate
from convbench.errors import CommandError, Status
from convbench.gate.builder import Build
from convbench.gate.processes import get_script_command, run_process
from convbench.gate.products import Product, Program
from convbench.report_io import read_report
from convbench.report_io.model import Case

REPORT_NAMES = ("paired.json", "base.json", "new.json")
_TIMING_OPTIONS = ("--budget", "--threshold", "--counters", "--label", "--progress")


def format_case_filter(names: Sequence[str]) -> str:
    """Returns a value for --filter, a POSIX extended regular expression, that selects `names`."""
    return "^({})$".format("|".join(re.sub(r"[.\[\\()*+?{|^$]", r"\\\g<0>", n) for n in names))


def run_measurement(command: Sequence[str], report_path: Path, is_quiet: bool = False) -> None:
    """A wrong or crashed case in the report is left to the comparison. With `is_quiet`, the
    command's output is shown only if it writes no report."""
    report_path.unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        exit_code = run_process([*command, "-o", str(report_path)], log=log if is_quiet else None)
        if report_path.is_file():
            return
        log.seek(0)
        sys.stderr.write(log.read())
    is_verdict = exit_code in (Status.FAILED, Status.INCONCLUSIVE)
    raise CommandError(
        f"the measurement wrote no report and exited with status {exit_code}",
        Status(exit_code) if is_verdict else Status.USAGE,
    )


@dataclass
class Measurement:
    base: Build
    new: Build
    overrides: Mapping[str, str] = field(default_factory=dict)  # replace the user's options


@dataclass
class Judge:
    product: Product
    options: list[Argument]  # the user's
    directory: Path  # for the reports
    is_quiet: bool

    def measure(self, measurement: Measurement, resume: bool = False) -> Comparison:
        """With `resume`, adds to the samples of the previous call."""
        report_path = self.directory / "paired.json"
        command = [*self.get_ab_command(measurement.new), *self.get_side_arguments(measurement)]
        options = self.format_options(measurement.overrides)
        if resume:
            combined_path = self.directory / "paired-combined.json"
            command += ["--resume", str(report_path), *options]
            run_measurement(command, combined_path, self.is_quiet)
            combined_path.replace(report_path)
        else:
            run_measurement([*command, *options], report_path, self.is_quiet)
        return match_paired(read_report(report_path))

    def get_ab_command(self, new: Build) -> list[str]:
        raise NotImplementedError

    def get_report_paths(self) -> list[Path]:
        return [self.directory / "paired.json"]

    def read_case_pairs(self) -> dict[str, tuple[Case, Case]]:
        """Returns both sides of each case of the last measurement, by name."""
        cases = read_report(self.directory / "paired.json").cases
        return {name: (case.base, case) for name, case in cases.items() if case.base}

    def has_hot_loop_changed(self, measurement: Measurement, case_name: str) -> bool | None:
        """Returns None if this judge cannot read the code."""
        return None

    def get_side_arguments(self, measurement: Measurement) -> list[str]:
        return [
            *self.product.get_side_arguments("base", measurement.base.output),
            *self.product.get_side_arguments("new", measurement.new.output),
        ]

    def format_options(
        self, overrides: Mapping[str, str], excluded: Collection[str] = ()
    ) -> list[str]:
        kept = [each for each in self.options if each.option not in overrides]
        arguments = [*kept, *(Argument(*item) for item in overrides.items())]
        return format_arguments(each for each in arguments if each.option not in excluded)

    def get_annotate_arguments(self, measurement: Measurement, case_name: str) -> list[str]:
        # `annotate` runs with warm caches, whose cases have no suffix.
        case_filter = format_case_filter([re.sub(r"/cache:\w+", "", case_name)])
        options = self.format_options({"--filter": case_filter}, (*_TIMING_OPTIONS, "--cache"))
        return [*self.get_side_arguments(measurement), *options]


class HostJudge(Judge):
    def get_ab_command(self, new: Build) -> list[str]:
        is_program = isinstance(self.product, Program)
        return [str(new.output if is_program else locations.executable()), "ab"]

    def has_hot_loop_changed(self, measurement: Measurement, case_name: str) -> bool:
        # Without an installed executable, as under ci.sh, the new side drives both.
        os.environ.setdefault("CONVBENCH_EXECUTABLE", self.get_ab_command(measurement.new)[0])
        return annotate.has_hot_loop_changed(self.get_annotate_arguments(measurement, case_name))


class DeviceJudge(Judge):
    def get_ab_command(self, new: Build) -> list[str]:
        return [*get_script_command("device"), "ab"]


@dataclass
class CyclesJudge(Judge):
    """`options` has --core. The model is deterministic, so a side is modelled only once."""

    _last_commands: dict[Path, list[str]] = field(default_factory=dict)  # by report path

    def measure(self, measurement: Measurement, resume: bool = False) -> Comparison:
        options = self.format_options(measurement.overrides, ("--budget", "--threshold"))
        paths = self.get_report_paths()
        for path, build in zip(paths, (measurement.base, measurement.new), strict=True):
            arguments = [*options, *self.product.get_single_arguments(build.output)]
            key = [build.commit, *arguments]
            sources = [source for source, last in self._last_commands.items() if last == key]
            self._last_commands.pop(path, None)
            if sources:
                with contextlib.suppress(shutil.SameFileError):
                    shutil.copyfile(sources[0], path)
            else:
                run_measurement([*get_script_command("cycles"), *arguments], path, self.is_quiet)
            self._last_commands[path] = key
        return match_separate(*map(read_report, paths))

    def get_report_paths(self) -> list[Path]:
        return [self.directory / "base.json", self.directory / "new.json"]

    def read_case_pairs(self) -> dict[str, tuple[Case, Case]]:
        base, new = (read_report(path).cases for path in self.get_report_paths())
        return {name: (base[name], case) for name, case in new.items() if name in base}

    def has_hot_loop_changed(self, measurement: Measurement, case_name: str) -> bool:
        arguments = self.get_annotate_arguments(measurement, case_name)
        return has_code_changed(*model_case(parse_command("annotate", arguments)[1]))
