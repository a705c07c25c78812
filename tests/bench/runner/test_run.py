import json
import os
import pty
import re
import statistics

import pytest

from builds import ROOT
from jobs import (
    QUICK,
    SMALL_NETWORK,
    TINY,
    get_faulty_plugin,
    get_names,
    load_report,
    run_job,
    start_job,
)


@pytest.fixture(scope="module")
def default_run(native, tmp_path_factory):
    return run_job(native, tmp_path_factory.mktemp("run"), "run")


def test_the_default_run_verifies_every_convolution_and_the_network(default_run):
    report, _ = default_run
    rows = report["benchmarks"]
    assert report["not_measured"] == []
    assert len(set(get_names(rows))) == 195
    for backend in ("reference", "xnnpack", "native"):
        *layers, whole = (row for row in rows if row["backend"] == backend)
        assert sum(row["macs"] for row in layers) == whole["macs"] == 216_591_040
        assert (whole["name"], whole["op_index"]) == (
            f"mobilenet-v3-large/network/{backend}/f16",
            None,
        )


def test_a_time_is_the_median_of_its_samples_and_has_an_interval(default_run):
    for row in default_run[0]["benchmarks"]:
        assert row["real_time"] == pytest.approx(statistics.median(row["samples"]))
        assert row["interval"][0] <= row["real_time"] <= row["interval"][1]


def test_the_totals_sum_the_layers(default_run):
    report, _ = default_run
    times = {row["name"]: row["real_time"] for row in report["benchmarks"]}
    overall = [total for total in report["totals"] if total["class"] is None]
    assert [(total["role"], len(total["cases"])) for total in overall] == [
        ("reference", 64),
        ("peer", 64),
        ("own", 64),
    ]
    for total in report["totals"]:
        assert total["real_time"] == pytest.approx(sum(times[name] for name in total["cases"]))


def test_the_table_fits_and_agrees_with_the_report(default_run):
    report, result = default_run
    lines = result.stdout.splitlines()
    assert max(map(len, lines)) <= 100
    assert "…" not in result.stdout
    assert report["context"]["libraries"]["xnnpack"] in " ".join(" ".join(lines[:2]).split())
    total = {
        backend: sum(r["real_time"] for r in report["benchmarks"][:-3] if r["backend"] == backend)
        for backend in ("xnnpack", "native")
    }
    lines = [line for line in lines if line.split()[:1] != ["mean"]]
    at = next(i for i, line in enumerate(lines) if line.startswith("sum of all layers"))
    backend, time, _, _, _, speed_up = lines[at + 2].split()
    assert (backend, float(time)) == ("native", pytest.approx(total["native"] / 1e3, rel=1e-3))
    assert float(speed_up[:-1]) == pytest.approx(total["xnnpack"] / total["native"], abs=0.01)
    assert lines[at + 3].startswith("whole network")


def test_the_default_run_ends_with_its_lead_over_the_peer_in_both_types(default_run):
    report, result = default_run
    baselines = report["baselines"]
    assert {(row["backend"], row["dtype"]) for row in baselines} == {("xnnpack", "f32")}
    assert len(baselines) == 65
    times = {
        (backend, dtype): sum(
            row["real_time"]
            for row in report["benchmarks"] + baselines
            if (row["backend"], row["dtype"]) == (backend, dtype) and row["kind"] != "network"
        )
        for backend, dtype in (("native", "f16"), ("xnnpack", "f16"), ("xnnpack", "f32"))
    }
    lead = min(times["xnnpack", "f16"], times["xnnpack", "f32"]) / times["native", "f16"]
    answer = result.stdout[result.stdout.index("What to optimise") :]
    assert f"native is {lead:.2f}× as fast as xnnpack" in answer
    assert re.search(r"^Peer +xnnpack .*\d{4}-\d\d-\d\d, .*(gcc|clang)", answer, re.M)
    assert len(answer.splitlines()) <= 24


def test_no_bar_without_a_terminal(default_run):
    assert re.fullmatch(r"convbench: wrote \S+\n", default_run[1].stderr)


def test_a_terminal_gets_a_bar(native, tmp_path):
    master, slave = pty.openpty()
    process = start_job(native, "run", *TINY, *QUICK, "-o", tmp_path / "r.json", stderr=slave)
    process.communicate()
    assert re.search(rb"\rverifying \[[#.]+\]", os.read(master, 1 << 16))


def test_padding_counts_as_work_but_does_not_raise_the_limit(native, tmp_path):
    specs = ["--conv", "in=1x2x2x64,out=64,k=3"]
    report, _ = run_job(native, tmp_path, "run", *specs, "--backend", "native", *QUICK)
    (row,) = report["benchmarks"]
    peaks = report["context"]["cores"][0]["peaks"]
    assert row["macs"] == 4 * 9 * 64 * 64
    inside_ns = 2 * (4 * 4 * 64 * 64) / peaks["gflops"][f"f16/{row['accumulator']}"]
    assert row["limited_by"] == "memory" or row["limit_time"] == pytest.approx(inside_ns, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "suffix"),
    [
        (["--cache", "cold"], "f16/cache:cold"),
        (["--cache", "network"], "f16/cache:network"),
        (["--layout", "nchw"], "f16/layout:nchw"),
        (["--dtype", "s8"], "s8"),
    ],
)
def test_what_is_not_the_default_is_in_the_name(sanitized, tmp_path, options, suffix):
    report, result = run_job(
        sanitized, tmp_path, "run", *TINY, "--backend", "reference", *QUICK, *options
    )
    assert get_names(report["benchmarks"]) == [f"conv/{layer}/reference/{suffix}" for layer in "ab"]
    assert "Sanitizer" not in result.stderr


def test_layers_are_verified_and_timed_layer_by_layer(sanitized, tmp_path):
    options = [
        "--cache",
        "network",
        "--kind",
        "all",
        "--backend",
        "xnnpack,native",
        "--budget",
        "8",
    ]
    report, result = run_job(sanitized, tmp_path, "run", *SMALL_NETWORK, *options)
    assert report["not_measured"] == []
    assert {row["kind"] for row in report["benchmarks"]} >= {"add", "pool", "depthwise", "network"}
    assert "Sanitizer" not in result.stderr


@pytest.mark.parametrize("cache", ["warm", "network"])
def test_sums_say_when_a_backend_declines_layers(native, tmp_path, cache):
    options = [
        "--plugin",
        get_faulty_plugin(native),
        "--backend",
        "xnnpack,faulty",
        "--cache",
        cache,
        *QUICK,
    ]
    report, result = run_job(
        native, tmp_path, "run", *SMALL_NETWORK, *options, env={"FAULT": "decline"}
    )
    assert {row["kind"] for row in report["not_measured"]} == {"depthwise", "network"}
    assert re.search(r"43 of 54 layers +faulty", result.stdout)
    assert re.search(r"layers in common +43 layers +xnnpack", result.stdout)
    assert "and 11 more on faulty f16, skipped: only dense convolutions" in result.stdout


def test_when_every_case_is_skipped_the_status_is_3(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--filter", "^b$"]
    report, result = run_job(
        native, tmp_path, "run", *TINY, *options, status=3, env={"FAULT": "decline"}
    )
    assert report["benchmarks"] == []
    assert "nothing could be measured; conv/b/faulty/f16: only dense" in result.stderr


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_threads_get_sections_and_scaling(native, tmp_path):
    report, result = run_job(
        native, tmp_path, "run", *TINY, "--threads", "2,1", "--backend", "native", *QUICK
    )
    assert get_names(report["benchmarks"])[1:3] == [
        "conv/b/native/f16",
        "conv/a/native/f16/threads:2",
    ]
    assert result.stdout.count("scaling") == 1


def test_kernel_all_times_each_that_fits(native, tmp_path):
    report, _ = run_job(
        native, tmp_path, "run", *TINY, "--backend", "native", "--kernel", "all", *QUICK
    )
    variants = [row for row in report["benchmarks"] if "/kernel:" in row["name"]]
    assert len(variants) > 2
    assert all(row["kernel"].startswith(row["name"].rpartition(":")[2]) for row in variants)
    assert report["not_measured"] == []


def test_each_sample_comes_from_another_process(native, tmp_path):
    count = tmp_path / "workers"
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--counters", "r0"]
    report, _ = run_job(
        native, tmp_path, "run", *TINY, *options, env={"FAULT_WORKER_FILE": str(count)}
    )
    # One more worker asked for the counters.
    assert 6 <= len(report["benchmarks"][0]["samples"]) <= len(count.read_text()) - 1


def test_an_output_that_goes_wrong_in_a_later_worker_gets_no_time(native, tmp_path):
    env = {"FAULT": "late-wrong", "FAULT_WORKER_FILE": str(tmp_path / "workers")}
    options = ["--plugin", get_faulty_plugin(native), "--backend", "native,faulty"]
    report, result = run_job(native, tmp_path, "run", *TINY, *options, status=1, env=env)
    assert {row["backend"] for row in report["benchmarks"]} == {"native"}
    assert "conv/a/faulty/f16: wrong: " in result.stderr


def test_what_a_plugin_prints_is_no_reply(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), *QUICK]
    report, result = run_job(native, tmp_path, "run", *TINY, *options, env={"FAULT": "print"})
    assert len(report["benchmarks"]) == 8
    assert '"outcome"' not in result.stdout


def test_google_benchmarks_variables_change_nothing(native, tmp_path):
    env = {
        "BENCHMARK_FILTER": "none",
        "BENCHMARK_OUT": str(tmp_path / "out"),
        "BENCHMARK_LIST_TESTS": "1",
    }
    report, _ = run_job(native, tmp_path, "run", *TINY, *QUICK, env=env)
    assert len(report["benchmarks"]) == 6
    assert not (tmp_path / "out").exists()


def test_counts_are_per_iteration_and_a_missing_event_is_named(native, tmp_path):
    options = ["--backend", "reference", "--counters", "task-clock,nonesuch", *QUICK]
    report, result = run_job(native, tmp_path, "run", *TINY, *options)
    assert "nonesuch" in result.stdout
    if "counters" not in report["benchmarks"][0]:
        pytest.skip("this kernel allows no perf events")
    assert all(row["counters"]["task-clock"] > 0 for row in report["benchmarks"])
    assert re.search(r"layer +backend +task-clock", result.stdout)


def test_long_and_odd_names_keep_the_table_in_shape(native, tmp_path):
    network = json.loads(native.run("describe", *TINY).stdout)
    network["layers"][0]["name"] = "é<script>" * 30 + "/end"
    (tmp_path / "net.json").write_text(json.dumps(network))
    report, result = run_job(
        native, tmp_path, "run", "--model", tmp_path / "net.json", *QUICK, "--label", 'a"\\\n'
    )
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert re.search(r"^é<scr\S*…\S*/end ", result.stdout, re.M)
    assert report["context"]["label"] == 'a"\\\n'


def test_verify_alone_writes_no_report(native, tmp_path):
    result = native.run("verify", *TINY, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "6 of 6 cases verified" in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("pattern", "count"), [("b", 3), ("native", 2), ("a/(native|xnnpack)", 2), ("^a$", 3)]
)
def test_a_filter_is_tried_on_layers_first(native, tmp_path, pattern, count):
    report, _ = run_job(native, tmp_path, "verify", *TINY, "--filter", pattern)
    assert len(report["benchmarks"]) == count


def test_verify_writes_no_times(native, tmp_path):
    report, _ = run_job(native, tmp_path, "verify", *TINY)
    assert report["context"]["figures"] == "unmeasured"
    assert [{"real_time", "samples"} & row.keys() for row in report["benchmarks"]] == [set()] * 6
    assert native.run("compare", *[tmp_path / "report.json"] * 2).returncode == 2


def test_too_few_samples_are_named_beside_the_time(native, tmp_path):
    report, result = run_job(native, tmp_path, "run", *TINY, "--budget", "0.001")
    assert {row["interval"] for row in report["benchmarks"]} == {None}
    assert len(re.findall(r"[\d.]+ +too few ", result.stdout)) == 4


def test_a_partial_import_is_named_beside_its_sum(native, tmp_path):
    network = json.loads(native.run("describe", *TINY).stdout)
    assert run_job(native, tmp_path, "verify", *TINY)[0]["context"]["model"]["complete"]
    network["left_out"] = [{"op": "Softmax", "name": "head", "reason": "unsupported"}]
    (tmp_path / "net.json").write_text(json.dumps(network))
    report, result = run_job(native, tmp_path, "run", "--model", tmp_path / "net.json", *QUICK)
    assert report["context"]["model"]["complete"] is False
    assert re.search(r"^sum, partial import +2 layers", result.stdout, re.M)


def test_a_backend_that_waits_is_pointed_out(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty"]
    _, result = run_job(native, tmp_path, "run", *TINY, *options, *QUICK, env={"FAULT": "sleep"})
    assert "In 2 of the cases the time is well above the CPU time" in result.stdout


def test_a_crash_in_a_layerwise_run_occurs_once(native, tmp_path):
    plugin = native.directory / "tests/bench/verify/injected_faults.so"
    options = ["--plugin", plugin, "--cache", "network"]
    env = {"INJECTED_FAULT": "crash"}
    report, _ = run_job(native, tmp_path, "verify", *TINY, *options, status=1, env=env)
    assert [row["status"] for row in report["not_measured"]] == ["crashed", "failed"]
    assert len(report["benchmarks"]) == 6


def test_the_sample_is_a_valid_report():
    assert len(load_report(ROOT / "results/sample.json")["benchmarks"]) == 195
