"""The summary of synthetic reports, whose times are in nanoseconds."""

import pytest

from reporting import case, run_report, summarise

LAYERS = "abcdefg"


def make_row(layer, time_ns, backend="native", dtype="f16", **changes):
    role = {"xnnpack": "peer", "onednn": "peer", "reference": "reference"}.get(backend, "own")
    fields = {"role": role, "dtype": dtype, "op_index": LAYERS.index(layer), "time_unit": "ns"}
    return case(layer, [time_ns], backend, **fields | changes)


def get_leads(summary):
    return [
        (lead["backend"], lead["dtype"], lead["speedup"]) for lead in summary["leads"]["layers"]
    ]


def test_layers_rank_by_their_time_above_the_limit(native):
    times, limits = (1000, 300, 200, 150, 50, 200, 100), (990, 100, 50, 50, 60, 170, 20)
    rows = [
        make_row(layer, time, kind="dense" if layer == "a" else "depthwise", limit_time=limit)
        for layer, time, limit in zip(LAYERS, times, limits, strict=True)
    ]
    report, text = summarise(native, run_report(*rows))
    (summary,) = report["summary"]
    assert [(layer["layer"], layer["headroom"]) for layer in summary["layers"]] == [
        *(("b", 200), ("c", 150), ("d", 100), ("g", 80), ("f", 30))
    ]
    assert [(each["class"], each["share"], each["headroom"]) for each in summary["classes"]] == [
        ("dense", 0.5, 10),
        ("depthwise", 0.5, 560),
    ]
    assert [row["share"] for row in report["benchmarks"][:2]] == [0.5, 0.15]
    assert "b, at 33% of its limit: 200 ns to recover, of 570 ns in all." in text


def test_without_limits_layers_rank_by_time(native):
    report, text = summarise(native, run_report(make_row("a", 1), make_row("b", 2)))
    assert [layer["layer"] for layer in report["summary"][0]["layers"]] == ["b", "a"]
    assert "recover" not in text


def test_the_lead_is_over_the_fastest_peer_that_is_at_least_as_precise(native):
    rows = [
        make_row("a", 100),
        make_row("a", 500, "xnnpack"),
        make_row("a", 200, "xnnpack", "f32"),
        make_row("a", 10, "xnnpack", "s8"),
        make_row("a", 300, "onednn"),
        make_row("a", 400, "onednn", "f32"),
    ]
    report, text = summarise(native, run_report(*rows, libraries={"xnnpack": "7 (2022, gcc 12)"}))
    assert get_leads(report["summary"][0]) == [
        *(("xnnpack", "f32", 2), ("onednn", "f16", 3), ("xnnpack", "f16", 5))
    ]
    assert "native is 2.00× as fast as xnnpack f32 (the fastest peer)" in text
    assert "xnnpack 7 (2022, gcc 12)" in text


def test_a_peer_that_ran_only_some_layers_does_not_set_the_lead(native):
    rows = [make_row(layer, 100) for layer in "ab"] + [make_row("a", 50, "onednn")]
    rows += [make_row(layer, 80, "xnnpack") for layer in "ab"]
    report, text = summarise(native, run_report(*rows))
    assert get_leads(report["summary"][0]) == [("xnnpack", "f16", 0.8), ("onednn", "f16", 0.5)]
    assert report["summary"][0]["rankings"]["layers"][0]["backend"] == "xnnpack"
    assert "onednn f16 (on 1 of 2 cases)" in " ".join(text.split())


def test_each_thread_count_has_a_summary_about_the_plugin(native):
    rows = [
        make_row("a", 10, backend, threads=threads)
        for threads in (1, 2)
        for backend in ("reference", "native", "mine")
    ]
    report, _ = summarise(native, run_report(*rows, plugins=["mine"]))
    assert [(each["backend"], each["threads"]) for each in report["summary"]] == [
        *(("mine", 1), ("mine", 2))
    ]


def test_a_modelled_report_is_summarised_in_cycles(native):
    row = make_row("a", 5000, limit_time=1000)
    _, text = summarise(native, run_report(row, figures="modelled"))
    assert "(modelled)" in text
    assert "4.00 k cycles to recover" in text


def test_a_sweep_names_its_largest_drop_in_efficiency(native):
    rows = [
        make_row("a", time, limit_time=90, sweep={"field": "out", "value": value})
        for value, time in (("7", 120), ("8", 100), ("9", 180), ("10", 200))
    ]
    _, text = summarise(native, run_report(*rows))
    assert "out=9 runs at 50% of its limit, and out=8 at 90%." in text


@pytest.mark.parametrize("text", ["", "[]", '{"benchmarks": 1}'])
def test_other_input_is_refused(native, text):
    result = native.run("summarise", input=text)
    assert result.returncode == 2
    assert "stdin is not a report" in result.stderr
