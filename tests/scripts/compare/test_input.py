"""Files that are not what they should be, and files as people save them."""

import json

import pytest

from reporting import (
    case,
    make_gbench_report,
    make_gbench_row,
    make_pair,
    make_paired_report,
    run_command,
    run_report,
    save,
)

GOOD = run_report(case("layer", 100))


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        ("Running ./bench\nBM 10 ns\n", "is not valid JSON (line 1"),
        ('{"benchmarks": [1,,2]}', "is not valid JSON"),
        ("[" * 100_000, "is not usable JSON"),
        ([1, 2], "is not a convbench or Google Benchmark report"),
        ({"name": "a package"}, "is not a convbench or Google Benchmark report"),
        ({"benchmarks": [{"name": "t", "stats": {}}]}, 'row 1 of "benchmarks" has no "real_time"'),
        (
            make_gbench_report(make_gbench_row("BM", 1, time_unit="days")),
            "'days', not one of ns, us, ms, s",
        ),
        (run_report(format_version=2), "newer convbench, in format version 2"),
        (run_report(case("a", 1, real_time=0)), "not a time above 0"),
        (run_report(case("a", 1), case("a", 2)), "two rows named"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_the_cause(compare, document, cause):
    result = compare(GOOD, document)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "report 1.json" in result.stderr
    assert cause in result.stderr


def test_a_file_cut_off_anywhere_is_called_cut_short(compare):
    text = json.dumps(
        make_gbench_report(make_gbench_row('a"b', -1.5e-9, ok=True, no=None)), indent=1
    )
    for length in range(1, len(text)):
        assert "report 1.json is cut short" in compare(GOOD, text[:length]).stderr, text[:length]


def test_a_missing_file_a_directory_and_binary_data_are_named(compare, tmp_path):
    (tmp_path / "binary").write_bytes(b"\x1f\x8b\x08")
    for name, cause in (("gone", "No such file"), ("", "Is a directory"), ("binary", "not UTF-8")):
        result = compare(GOOD, tmp_path / name)
        assert result.status == 2
        assert str(tmp_path / name) in result.stderr and cause in result.stderr


def test_the_wrong_number_of_reports_is_explained(compare):
    assert "not a paired report" in compare(GOOD).stderr
    assert "one or two reports" in compare(GOOD, GOOD, GOOD).stderr


def test_a_report_saved_on_windows_gives_the_same_result(compare, tmp_path):
    path = tmp_path / "größe 1.json"
    path.write_text(json.dumps(GOOD, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert compare(GOOD, path).json == compare(GOOD, GOOD).json


def test_an_input_is_never_overwritten(tmp_path):
    (path,) = save(tmp_path, make_paired_report(make_pair("layer", 0)))
    before = path.read_text()
    assert run_command("compare", path, "--json", path).status == 2
    assert run_command("report", path, "-o", path).status == 2
    assert path.read_text() == before


@pytest.mark.parametrize("line_index", [0, 2, None], ids=["above", "inside", "below"])
@pytest.mark.parametrize("text", ["Running ./bench", "2027-01-01T00:00:00+00:00", "[WARN] no GPU"])
def test_console_text_in_a_file_is_named_with_the_remedy(compare, line_index, text):
    lines = json.dumps(make_gbench_report(make_gbench_row("BM", 1)), indent=1).splitlines()
    lines.insert(len(lines) if line_index is None else line_index, text)
    result = compare(GOOD, "\n".join(lines))
    assert result.status == 2
    assert "console text" in result.stderr and "--benchmark_out=FILE" in result.stderr


@pytest.mark.parametrize(
    "report",
    [
        run_report({"name": "net/layer/native/f16"}, figures="unmeasured"),
        run_report(case("layer", [100]), options={"command": "verify"}),
    ],
    ids=["without times", "with times"],
)
def test_a_report_from_verify_is_not_a_measurement(compare, tmp_path, report):
    page_result = run_command("report", *save(tmp_path, report), "-o", tmp_path / "page.html")
    for result in (page_result, compare(GOOD, report), compare(report, GOOD), compare(report)):
        assert result.status == 2
        assert "is from `convbench verify` and is not a measurement" in result.stderr
