"""The table, the JSON and the Markdown."""

import json
import os
import subprocess
import sys

from builds import ROOT
from reporting import make_pair, make_paired_report, make_unmeasured, run_command, save

COMPARE = [sys.executable, ROOT / "scripts/convbench/__main__.py", "compare"]
MIXED = make_paired_report(
    make_pair("same", 0),
    make_pair("faster", -0.2),
    make_pair("slower", 0.05),
    make_pair("unsure", 0, 0.1),
    make_pair("worst", 0.5),
    make_unmeasured("broken", "wrong", base_status="ok"),
)


def test_the_worst_comes_first_and_the_conclusion_last(compare):
    result = compare(MIXED)
    order = ["worst", "slower", "broken", "unsure", "faster", "same"]
    assert [row["name"].split("/")[1] for row in result.json["cases"]] == order
    assert [line.split("/")[0] for line in result.stdout.splitlines() if "/f16  " in line][
        :6
    ] == order
    assert result.json["summary"].startswith("Regression: net/worst/native/f16 (+50.0%)")
    assert result.text.endswith(result.json["summary"])
    assert "\033" not in result.stdout


def test_json_on_stdout_is_all_there_is(tmp_path):
    result = run_command("compare", *save(tmp_path, MIXED), "--json", "-")
    assert json.loads(result.stdout)["status"] == result.status == 1


def test_names_stay_text_in_markdown_and_in_the_terminal(compare, tmp_path):
    names = ["<script>", "a|b", "*x*[y](z)", "new\nline\033[2J", "back\\|slash"]
    report = make_paired_report(
        *(make_pair(name, 0.1) for name in names), libraries={"<b>|": "`v`"}
    )
    result = compare(report, options=["--markdown", tmp_path / "summary.md"])
    text = (tmp_path / "summary.md").read_text()
    for escaped in ("&lt;script&gt;", r"a\|b", r"\*x\*\[y\](z)", r"back\\\|slash", r"&lt;b&gt;\|"):
        assert escaped in text
    assert "<script>" not in text
    rows = [line for line in text.splitlines() if line.startswith("| net/")]
    assert {line.replace("\\\\", "").replace("\\|", "").count("|") for line in rows} == {7}
    assert r"new\nline\x1b[2J" in result.stdout


def test_markdown_of_many_cases_fits_a_comment(compare, tmp_path):
    report = make_paired_report(*(make_pair(f"layer{i}", 0.1 * (i % 2)) for i in range(2000)))
    compare(report, options=["--markdown", tmp_path / "summary.md"])
    text = (tmp_path / "summary.md").read_text()
    assert len(text) < 65_536
    assert "And 800 more" in text


def test_a_closed_pipe_costs_no_file_and_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMPARE, *save(tmp_path, MIXED), "--json", tmp_path / "out.json"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
    assert json.loads((tmp_path / "out.json").read_text())["status"] == 1


def test_dev_stdout_adds_to_the_log_that_stdout_goes_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as stdout:
        command = [*COMPARE, *save(tmp_path, MIXED), "--markdown", "/dev/stdout"]
        subprocess.run(command, stdout=stdout, check=False)
    assert log.read_text().startswith("earlier\n### convbench: regression")


def test_a_replaced_file_keeps_its_mode(tmp_path):
    output = tmp_path / "private.json"
    output.touch(0o600)
    run_command("compare", *save(tmp_path, MIXED), "--json", output)
    assert (json.loads(output.read_text())["status"], output.stat().st_mode & 0o777) == (1, 0o600)


def test_a_full_disk_is_an_error(tmp_path):
    result = run_command("compare", *save(tmp_path, MIXED), "--markdown", "/dev/full")
    assert result.status == 2
    assert "cannot write /dev/full: No space left" in result.stderr
