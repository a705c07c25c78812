"""The gate on two reports from `run` or `cycles`."""

import pytest

from reporting import case, make_context, make_samples, make_unmeasured, run_report

QUIET = case("quiet", 10_000.0)


@pytest.mark.parametrize(
    ("time", "verdict", "status"),
    [(100, "same", 0), (112, "same", 0), (115, "unsure", 0), (118, "slower", 1), (80, "faster", 0)],
)
def test_the_threshold_starts_from_15_percent(compare, time, verdict, status):
    result = compare(run_report(QUIET, case("layer", 100)), run_report(QUIET, case("layer", time)))
    row = result.get_row("layer")
    assert (row["verdict"], result.status) == (verdict, status)
    assert row["low"] < row["change"] == pytest.approx(time / 100 - 1)
    assert row["change"] < row["high"]
    assert "convbench ab" in result.text


def test_a_case_s_own_spread_widens_its_threshold(compare):
    base, new = (run_report(QUIET, case("layer", make_samples(t, 0.2, 401))) for t in (100, 125))
    row = compare(base, new).get_row("layer")
    assert 0.15 < row["low"] < row["threshold"]
    assert row["verdict"] == "unsure"


def test_one_wild_sample_hides_no_regression(compare):
    base, new = (
        run_report(case("layer", 100)),
        run_report(case("layer", [*make_samples(130), 5000])),
    )
    assert compare(base, new).get_row("layer")["verdict"] == "slower"


@pytest.mark.parametrize(
    ("time", "verdict", "status"),
    [
        (100, "unsure", 0),
        (114, "unsure", 0),
        (116, "unsure", 3),
        (149, "unsure", 3),
        (151, "slower", 1),
        (60, "unsure", 0),
        (40, "faster", 0),
    ],
)
def test_one_sample_a_side_never_passes_a_total_over_15_percent_slower(
    compare, time, verdict, status
):
    result = compare(run_report(case("layer", [100])), run_report(case("layer", [time])))
    row = result.get_row("layer")
    assert (row["verdict"], row["low"], result.status) == (verdict, None, status)
    assert ("Add repetitions" in result.text) == (verdict == "unsure")


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_more_samples_never_hide_what_one_would_show(compare, count):
    base, new = (run_report(case("layer", make_samples(t, 0.1, count))) for t in (100, 200))
    assert compare(base, new).status == 1


def test_a_wide_spread_does_not_excuse_a_plain_slowdown(compare):
    base, new = (run_report(QUIET, case("layer", times)) for times in ([10, 10, 30], [50, 50, 100]))
    result = compare(base, new)
    assert (result.get_row("layer")["fails_gate"], result.status) == (True, 1)


def test_a_noisy_total_is_inconclusive_unless_it_clearly_improved(compare):
    base, new, better = (run_report(case("a", make_samples(t, 0.4))) for t in (100, 100, 50))
    result = compare(base, new)
    assert result.status == 3
    assert "15% is not ruled out in net/total/native/f16" in result.text
    assert compare(base, better).status == 0


def test_totals_go_by_backend_and_class_over_the_cases_in_common(compare):
    shared = [
        case("a", 10),
        case("b", 20, kind="depthwise"),
        case("c/d", 40, kind="depthwise"),
        case("a", 80, "xnnpack"),
        case("a", 160, cluster="little"),
        case("network", 1000, kind="network"),
    ]
    result = compare(
        run_report(*shared, case("old", 500)),
        run_report(*shared, case("new", 700), options={"filter": "[^o]"}),
    )
    assert {row["name"]: row["new_ns"] for row in result.json["totals"]} == {
        "net/total/native/f16": 70_000,
        "net/total:pointwise/native/f16": 10_000,
        "net/total:depthwise/native/f16": 60_000,
        "net/total/xnnpack/f16": 80_000,
        "net/total/native/f16/cpu:little": 160_000,
    }
    assert (result.get_row("/old/")["verdict"], result.get_row("/new/")["verdict"]) == (
        "missing",
        "added",
    )
    assert result.json["warnings"] == ["No longer listed: net/old/native/f16."]
    assert result.status == 0


@pytest.mark.parametrize("status", ["wrong", "crashed", "skipped"])
def test_a_case_that_newly_breaks_fails_the_gate(compare, status):
    working, broken = case("layer", 100), make_unmeasured("layer", status)
    assert compare(run_report(QUIET, working), run_report(QUIET, broken)).status == 1
    assert compare(run_report(working), run_report(broken)).status == 1
    assert compare(run_report(QUIET, broken), run_report(QUIET, working)).status == 0


def test_a_new_case_fails_the_gate_if_wrong_but_not_if_skipped(compare):
    assert compare(run_report(QUIET), run_report(QUIET, make_unmeasured("x", "wrong"))).status == 1
    assert (
        compare(run_report(QUIET), run_report(QUIET, make_unmeasured("x", "skipped"))).status == 0
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cpu": make_context()["cpu"] | {"name": "Other"}}, "Chip against Other"),
        ({"cores": [{"cluster": "prime", "core": "Other", "cpus": [1]}]}, "Core against Other"),
        ({"caches": [{"size": 32768}]}, "cache sizes"),
        ({"figures": "emulated"}, "emulated"),
        ({"figures": "modelled"}, "modelled"),
    ],
)
def test_unlike_machines_are_not_comparable_but_still_shown(compare, changes, cause):
    result = compare(run_report(case("layer", 100)), run_report(case("layer", 300), **changes))
    assert result.status == 3
    assert cause in result.text
    assert "100 µs 300 µs" in result.text


def test_another_host_or_clock_rate_with_the_same_cpu_is_comparable(compare):
    other = run_report(QUIET, host_name="other", mhz_per_cpu=2400)
    assert compare(run_report(QUIET), other).status == 0


def test_no_case_in_common_is_not_comparable_but_still_shown(compare):
    result = compare(run_report(case("a", 100)), run_report(case("b", 300)))
    assert result.status == 3
    assert "100 µs" in result.text and "300 µs" in result.text
    assert compare(run_report(), run_report()).status == 3


def test_a_name_with_another_shape_is_another_case(compare):
    larger = case("layer", 400, shape="112x112x24>72 k1 s1")
    result = compare(run_report(QUIET, case("layer", 100)), run_report(QUIET, larger))
    assert (result.get_row("layer")["verdict"], result.status) == ("added", 0)
    assert "shape changed" in result.text


@pytest.mark.parametrize(("time", "verdict"), [(100, "same"), (102, "slower"), (98, "faster")])
def test_modelled_figures_are_exact(compare, time, verdict):
    base, new = (run_report(case("layer", [t]), figures="modelled") for t in (100, time))
    result = compare(base, new)
    assert (result.get_row("layer")["verdict"], result.status) == (
        verdict,
        int(verdict == "slower"),
    )


def test_a_case_that_is_wrong_in_both_runs_fails(compare):
    report = run_report(QUIET, make_unmeasured("layer", "wrong"))
    result = compare(report, report, accept="* skipped")
    assert (result.status, result.get_row("layer")["note"]) == (1, "still wrong: why it wrong")


@pytest.mark.parametrize(
    ("base_options", "new_options", "status"),
    [
        ({}, {}, 1),
        ({"budget": "5", "seed": 1}, {"label": "new", "seed": 2}, 1),
        ({"dtype": ["f16", "f32"]}, {"dtype": ["f32", "f16"]}, 1),
        ({"model": "old/net.json"}, {"model": "new/net.json"}, 1),
        ({}, {"filter": "quiet"}, 0),
        ({"plugin": ["mine.so"]}, {}, 0),
    ],
)
def test_a_case_that_vanishes_from_the_same_selection_fails(
    compare, base_options, new_options, status
):
    base = run_report(QUIET, case("layer", 100), options=base_options)
    assert compare(base, run_report(QUIET, options=new_options)).status == status


@pytest.mark.parametrize(("limit", "status"), [("removed", 0), ("skipped", 0), ("500%", 1)])
def test_a_removal_can_be_accepted(compare, limit, status):
    base = run_report(QUIET, case("layer", 100))
    assert compare(base, run_report(QUIET), accept=f"*/layer/* {limit}").status == status


@pytest.mark.parametrize(
    ("base_times", "new_times", "verdict", "change"),
    [
        ((100, 100), (100, 150), "slower", 0.5),
        ((100, None), (100, 150), "slower", 0.5),
        ((100, 150), (100, 150), "same", 0),
        ((100, 200), (100, 100), "faster", -0.5),
        ((100, 130), (130, 130), "slower", 0.3),
        ((100, 100), (100, 109), "same", 0),
        ((100, 100), (100, 70), "same", 0),
    ],
)
def test_a_mean_that_deviates_from_the_median_is_judged(
    compare, base_times, new_times, verdict, change
):
    reports = (
        run_report(case("layer", median, mean_time=mean))
        for median, mean in (base_times, new_times)
    )
    result = compare(*reports)
    for row in (result.get_row("layer"), result.get_row("total")):
        assert (row["verdict"], row["change"]) == (verdict, pytest.approx(change))
    assert result.status == int(verdict == "slower")


@pytest.mark.parametrize(
    ("serials", "status"),
    [(("A1", "A1"), 1), (("A1", "B2"), 3), (("192.0.2.1:37001", "192.0.2.1:41234"), 1)],
)
def test_a_phone_is_identified_by_its_serial_but_not_by_its_address(compare, serials, status):
    reports = (
        run_report(case("layer", time), device={"model": "Phone", "serial": serial})
        for time, serial in zip((100, 200), serials, strict=True)
    )
    assert compare(*reports).status == status
