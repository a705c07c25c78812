"""The output directory: its lock, the summary, the verdicts and the page."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from convbench import files
from convbench.commands import run_command
from convbench.compare import write_judgement
from convbench.compare.comparison import Judgement
from convbench.compare.markdown import escape
from convbench.gate.judges import REPORT_NAMES
from convbench.locks import lock_file

_RESULT_NAMES = ("summary.md", "verdicts.json", "report.html", "run.json", *REPORT_NAMES)


@dataclass
class Results:
    directory: Path

    def write_judgement(self, judgement: Judgement) -> None:
        write_judgement(judgement, self.directory / "verdicts.json", self.directory / "summary.md")

    def append_to_summary(self, markdown: str) -> None:
        with (self.directory / "summary.md").open("a", encoding="utf-8") as file:
            file.write(f"\n{markdown}\n")

    def print_warning(self, text: str) -> None:
        self.append_to_summary(f"**Warning:** {escape(text)}")
        if os.environ.get("GITHUB_ACTIONS"):
            print(f"::warning::{text}")
        else:
            print(f"convbench: warning: {text}", file=sys.stderr)

    def draw_page(self, report_paths: Sequence[Path]) -> None:
        """Plotly is fetched on first use, and a failure of that must not replace the verdict."""
        try:
            run_command(
                "report", [*map(str, report_paths), f"--output={self.directory}/report.html"]
            )
        except Exception as error:
            print(f"convbench: {error}", file=sys.stderr)
            self.print_warning("The page could not be drawn.")


@contextlib.contextmanager
def open_results(directory: Path) -> Iterator[Results]:
    """Locks `directory` and removes an earlier job's results. At the end, publishes the summary."""
    directory.mkdir(parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        (directory / ".gitignore").write_text("*\n")
    with lock_file(directory / "convbench.lock"):
        for name in _RESULT_NAMES:
            (directory / name).unlink(missing_ok=True)
        try:
            yield Results(directory)
        finally:
            summary_path = directory / "summary.md"
            if summary_path.is_file():
                print(f"convbench: wrote {summary_path}", file=sys.stderr)
                if job_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
                    with open(job_summary, "a", encoding="utf-8") as file:
                        file.write(files.read_text(summary_path))
