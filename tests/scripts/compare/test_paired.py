"""The gate on a report from `ab`."""

import json

import jsonschema
import pytest

from builds import ROOT
from reporting import case, make_change, make_pair, make_paired_report, make_unmeasured, run_report

QUIET = make_pair("quiet", 0, time=10_000)


def test_the_synthetic_reports_follow_the_schema():
    schema = json.loads((ROOT / "results/report.schema.json").read_text())
    jsonschema.validate(
        make_paired_report(QUIET, make_unmeasured("x", "skipped", base_status="ok")), schema
    )
    jsonschema.validate(run_report(case("a", 1.0), case("all", [1.0], kind="network")), schema)


@pytest.mark.parametrize(
    ("change", "half_width", "verdict", "status"),
    [
        (0.03, 0.014, "slower", 1),
        (0.03, 0.016, "unsure", 0),
        (0.01, 0.002, "same", 0),
        (0, 0.016, "unsure", 0),
        (-0.03, 0.014, "faster", 0),
        (-0.03, 0.016, "unsure", 0),
        (0.9, None, "unsure", 3),
        (0, None, "unsure", 3),
    ],
)
def test_a_verdict_follows_from_the_interval(compare, change, half_width, verdict, status):
    result = compare(make_paired_report(QUIET, make_pair("layer", change, half_width)))
    assert (result.get_row("layer")["verdict"], result.status) == (verdict, status)
    assert result.get_row("layer")["change"] == change


def test_a_total_has_the_lower_threshold(compare):
    result = compare(make_paired_report(make_pair("one", 0.012), make_pair("two", 0.012)))
    assert [row["verdict"] for row in result.json["cases"]] == ["same", "same"]
    assert (result.get_row("total")["verdict"], result.status) == ("slower", 1)


def test_the_recorded_threshold_holds_unless_another_is_given(compare):
    report = make_paired_report(QUIET, make_pair("layer", 0.04))
    report["context"]["paired"]["threshold"] = 0.05
    assert compare(report).status == 0
    assert compare(report, options=["--threshold", "2%"]).status == 1


def test_a_given_threshold_holds_for_totals_too(compare):
    assert (
        compare(make_paired_report(make_pair("layer", 0.04)), options=["--threshold", "5"]).status
        == 0
    )


@pytest.mark.parametrize("text", ["-1", "nan", "1,5", "", "five"])
def test_a_bad_threshold_is_refused(compare, text):
    result = compare(make_paired_report(QUIET), options=[f"--threshold={text}"])
    assert result.status == 2
    assert "--threshold" in result.stderr


def test_an_unsure_case_is_named_with_what_could_have_shown(compare):
    result = compare(make_paired_report(QUIET, make_pair("noisy", 0, half_width=0.05)))
    assert result.get_row("noisy")["detectable"] == pytest.approx(1.015 / 0.95 - 1)
    assert "could have shown: net/noisy/native/f16 (+6.8%)" in result.text


@pytest.mark.parametrize(
    ("change", "half_width", "status"), [(0, 0.029, 0), (0, 0.031, 3), (0, None, 3), (-0.3, 0.2, 0)]
)
def test_status_0_needs_a_large_slowdown_of_the_total_ruled_out(
    compare, change, half_width, status
):
    assert (
        compare(make_paired_report(make_pair("a", change, 0.5), total_half_width=half_width)).status
        == status
    )


def test_a_shown_regression_outranks_an_open_total(compare):
    assert (
        compare(make_paired_report(QUIET, make_pair("layer", 0.1), total_half_width=0.5)).status
        == 1
    )


def test_a_network_row_stands_in_for_a_missing_total(compare):
    assert compare(make_paired_report(make_pair("network", 0, 0.1, kind="network"))).status == 3


def test_gate_total_ignores_the_speed_of_layers_alone(compare):
    gate = ["--gate", "total"]
    result = compare(make_paired_report(QUIET, make_pair("layer", 0.1)), options=gate)
    assert (result.get_row("layer")["verdict"], result.status) == ("slower", 0)
    assert compare(make_paired_report(make_pair("layer", 0.1)), options=gate).status == 1
    broken = make_unmeasured("layer", "wrong", base_status="ok")
    assert compare(make_paired_report(QUIET, broken), options=gate).status == 1


def test_the_speed_of_reference_is_not_gated_beside_another_backend(compare):
    result = compare(make_paired_report(QUIET, make_pair("layer", 1.0, backend="reference")))
    assert (result.get_row("layer")["verdict"], result.status) == ("slower", 0)
    assert (
        compare(make_paired_report(QUIET, make_pair("a", 0, None, backend="reference"))).status == 0
    )
    broken = make_unmeasured("layer", "wrong", "reference", base_status="ok")
    assert compare(make_paired_report(QUIET, broken)).status == 1


@pytest.mark.parametrize(
    ("time_us", "others_us", "status"), [(0.09, 1000, 0), (0.11, 1000, 1), (0.09, 80, 1)]
)
def test_under_10_ns_in_a_tiny_case_never_changes_the_status(compare, time_us, others_us, status):
    result = compare(
        make_paired_report(
            make_pair("big", 0, time=others_us), make_pair("tiny", 0.1, time=time_us)
        )
    )
    assert (result.get_row("tiny")["verdict"], result.status) == ("slower", status)


@pytest.mark.parametrize(
    ("before", "after", "verdict", "status"),
    [
        *(("ok", now, "missing", 1) for now in ("wrong", "failed", "crashed", "hung", "skipped")),
        ("skipped", "crashed", "missing", 1),
        ("crashed", "wrong", "missing", 1),
        ("skipped", "skipped", "missing", 0),
        ("wrong", "wrong", "missing", 1),
        ("crashed", "crashed", "missing", 1),
        ("no_memory", "wrong", "missing", 1),
        ("ok", "no_memory", "missing", 3),
        ("no_memory", "no_memory", "missing", 3),
        ("no_memory", "ok", "added", 3),
        ("wrong", "ok", "added", 0),
    ],
)
def test_the_status_of_a_case_without_a_time(compare, before, after, verdict, status):
    result = compare(make_paired_report(QUIET, make_unmeasured("layer", after, base_status=before)))
    assert (result.get_row("layer")["verdict"], result.status) == (verdict, status)
    assert f"why it {after}" in result.text


def test_nothing_measured_is_inconclusive_unless_it_newly_broke(compare):
    assert (
        compare(make_paired_report(make_unmeasured("a", "skipped", base_status="skipped"))).status
        == 3
    )
    assert (
        compare(make_paired_report(make_unmeasured("a", "crashed", base_status="ok"))).status == 1
    )


def test_an_emulated_side_is_not_comparable_with_a_measured_one(compare):
    result = compare(make_paired_report(make_pair("layer", 5.0), figures="emulated"))
    assert result.status == 3
    assert "measured and the new ones emulated" in result.text


def test_what_differs_is_listed_above_the_table(compare):
    report = make_paired_report(
        make_pair("layer", 0, kernel="gemm-wide"), libraries={"xnnpack": "2"}
    )
    report["context"]["build"] |= {"compiler": "clang 19", "flags": "-O2"}
    above = compare(report).text.split("cases of net")[0]
    for line in ("xnnpack: 1 -> 2", "gcc 12 -> clang 19", "-O3 -> -O2", "gemm -> gemm-wide"):
        assert line in above
    assert compare(make_paired_report(QUIET)).json["differences"] == []


def test_the_same_code_on_both_sides_is_mentioned(compare):
    report = make_paired_report(QUIET)
    report["context"]["paired"]["same_code"] = True
    assert "same code" in compare(report).text


def test_reference_is_gated_when_it_is_the_only_backend(compare):
    assert compare(make_paired_report(make_pair("layer", 1.0, backend="reference"))).status == 1


@pytest.mark.parametrize(
    ("backend", "role", "status"), [("loops", "reference", 0), ("reference", "own", 1)]
)
def test_the_declared_role_decides_what_is_gated(compare, backend, role, status):
    slowed = make_pair("layer", 1.0, backend=backend, role=role)
    assert compare(make_paired_report(QUIET, slowed)).status == status


def test_a_case_without_an_interval_is_labelled_and_named(compare, tmp_path):
    options = ["--markdown", tmp_path / "summary.md"]
    result = compare(make_paired_report(QUIET, make_pair("layer", 0.001, None)), options=options)
    assert "+0.1% no interval unsure" in result.text
    assert "| +0.1% | no interval |" in (tmp_path / "summary.md").read_text()
    assert result.json["summary"].startswith("Inconclusive: no interval for net/layer/native/f16")


def test_a_backend_without_a_total_is_bounded_by_its_own_rows(compare):
    network = make_pair("network", 0, 0.1, backend="plugin", kind="network")
    assert compare(make_paired_report(QUIET, network)).status == 3
    assert compare(make_paired_report(make_pair("layer", 0, 0.1)) | {"totals": []}).status == 3


def test_a_tiny_case_that_doubles_fails(compare):
    assert compare(make_paired_report(QUIET, make_pair("tiny", 2.0, time=0.002))).status == 1


def test_a_wrong_case_fails_even_if_the_times_are_not_comparable(compare):
    wrong = make_unmeasured("layer", "wrong", base_status="ok")
    result = compare(make_paired_report(QUIET, wrong, figures="emulated"))
    assert (result.status, result.json["summary"][:21]) == (1, "Regression: net/layer")


def test_a_change_of_the_mean_shows_the_means_and_says_so(compare, tmp_path):
    row = make_pair("layer", 0, mean_time=150.0)
    row["base"]["mean_time"] = 100.0
    row["change"] = make_change(0.5, 0.1) | {"statistic": "mean"}
    result = compare(
        make_paired_report(QUIET, row), options=["--markdown", tmp_path / "summary.md"]
    )
    assert result.status == 1
    assert "100 µs 150 µs +50.0% +40.0% to +60.0% slower (by the mean" in result.text
    assert "**slower** (by the mean" in (tmp_path / "summary.md").read_text()
    assert result.get_row("quiet")["note"] == ""


def test_the_total_of_a_partial_import_says_so(compare):
    for is_complete, note in ((False, "partial import"), (True, "")):
        result = compare(make_paired_report(QUIET, model={"name": "net", "complete": is_complete}))
        assert result.get_row("total")["note"] == note
        assert ("same (partial import)" in result.text) == (not is_complete)
