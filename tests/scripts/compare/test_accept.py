"""The list of agreed changes."""

import pytest

from reporting import (
    make_gbench_report,
    make_gbench_row,
    make_pair,
    make_paired_report,
    make_unmeasured,
)

SLOWED = make_paired_report(make_pair("stem", 0.08), make_pair("head", 0))


@pytest.mark.parametrize(
    "text",
    [
        "net/stem/native/f16 10%",
        "*/stem/* 10",
        "\ufeff# agreed\r\n\r\n  */stem/*\t+10.0 %  # exact rounding\r\n",
        "*/stem/*\u00a010%\n",
        "* 1%\n*/stem/* 10%\n",
    ],
)
def test_an_accepted_change_keeps_its_verdict_and_passes_with_its_total(compare, text):
    result = compare(SLOWED, accept=text)
    assert result.status == 0
    assert result.get_row("stem")["verdict"] == result.get_row("total")["verdict"] == "slower"
    assert "accepted up to 10%" in result.text


@pytest.mark.parametrize("text", ["*/stem/* 5%", "*/head/* 10%", "", "*/stem/* skipped"])
def test_a_change_beyond_what_was_accepted_fails(compare, text):
    assert compare(SLOWED, accept=text).get_row("stem")["fails_gate"]


def test_an_accepted_layer_does_not_cover_for_the_others(compare):
    report = make_paired_report(make_pair("stem", 0.03, time=1), make_pair("head", 0.014, 0.0001))
    result = compare(report, accept="*/stem/* 500%")
    assert (result.get_row("total")["fails_gate"], result.status) == (True, 1)


def test_an_accepted_layer_also_explains_the_whole_network(compare):
    layers = make_pair("stem", 0.08), make_pair("head", 0)
    for change, status in ((0.04, 0), (0.08, 1)):
        report = make_paired_report(*layers, make_pair("network", change, time=200, kind="network"))
        assert compare(report, accept="*/stem/* 10%").status == status


def test_a_skip_can_be_accepted_but_never_a_wrong_result(compare):
    for status, expected in (("skipped", 0), ("wrong", 1)):
        report = make_paired_report(
            make_pair("head", 0), make_unmeasured("stem", status, base_status="ok")
        )
        assert compare(report, accept="*/stem/* skipped").status == expected


def test_a_name_may_hold_spaces_and_brackets(compare):
    name = "BM<int[4], 3>/a#b"
    base, new = (make_gbench_report(make_gbench_row(name, time)) for time in (100, 160))
    assert compare(base, new, accept=f"{name} 70%").status == 0
    assert compare(base, new, accept="BM<int[4], * 70%").status == 0


def test_a_line_that_matches_nothing_gets_a_warning(compare):
    result = compare(SLOWED, accept="*/stem/* 10%\n*/typo/* 10%")
    assert result.json["warnings"] == ["Line 2 of the accept list matches nothing: */typo/*"]


@pytest.mark.parametrize("line", ["*/stem/*", "*/stem/* 2,5%", "*/stem/* lots", "*/stem/* -5%"])
def test_a_bad_line_is_named(compare, line):
    result = compare(SLOWED, accept=f"# agreed\n{line}\n")
    assert result.status == 2
    assert "accept.txt, line 2" in result.stderr
