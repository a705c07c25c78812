"""A kernel that does not compute from its current input on every call gets no time."""

import json

import pytest

from jobs import QUICK, TINY, get_faulty_plugin, run_job


def run_faulty(build, directory, command, fault, count, *options, status=1):
    options = ["--plugin", get_faulty_plugin(build), "--backend", "native,faulty", *options]
    env = {"FAULT": fault, "FAULT_COUNT": str(count), "FAULT_LOG_FILE": str(directory / "log")}
    return run_job(build, directory, command, *options, status=status, env=env)[0]


def assert_only_the_plugin_is_wrong(report):
    assert {row["backend"] for row in report["benchmarks"]} == {"native"}
    assert {(row["backend"], row["status"]) for row in report["not_measured"]} == {
        ("faulty", "wrong")
    }


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize("fault", ["stop", "replay", "replay-half", "skip"])
@pytest.mark.parametrize("count", [1, 2, 8, 16])
def test_verify_catches_state_from_earlier_calls(native, tmp_path, fault, count, dtype):
    report = run_faulty(native, tmp_path, "verify", fault, count, *TINY, "--dtype", dtype)
    assert_only_the_plugin_is_wrong(report)


@pytest.mark.parametrize("cache", ["warm", "cold", "network"])
@pytest.mark.parametrize("fault", ["stop", "replay", "replay-half", "skip"])
def test_every_cache_mode_catches_it(native, tmp_path, fault, cache):
    report = run_faulty(native, tmp_path, "run", fault, 4, *TINY, "--cache", cache, *QUICK)
    assert_only_the_plugin_is_wrong(report)


@pytest.mark.parametrize("command", ["run", "ab"])
@pytest.mark.parametrize("fault", ["stop", "replay", "replay-half", "skip"])
def test_a_shortcut_that_only_timed_calls_take_is_caught(native, tmp_path, command, fault):
    layer = ["--conv", "in=1x4x4x4,out=8"]
    report = run_faulty(native, tmp_path, "verify", fault, 30, *layer, status=0)
    assert len(report["benchmarks"]) == 2
    report = run_faulty(native, tmp_path, command, fault, 30, *layer, "--budget", "2")
    assert_only_the_plugin_is_wrong(report)


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_no_timed_call_repeats_the_input_of_the_call_before(native, tmp_path, cache):
    options = ["--conv", "in=1x4x4x4,out=8", "--cache", cache, "--counters", "r0", *QUICK]
    report = run_faulty(native, tmp_path, "run", "memoise", 1, *options, status=0)
    assert len(report["benchmarks"]) == 2
    # Verification alone may repeat an input.
    assert not (tmp_path / "log").exists() or len((tmp_path / "log").read_text()) <= 2


@pytest.mark.parametrize(
    ("command", "dtype", "cache", "entry_count"),
    [
        ("verify", "f16", "warm", 2),
        ("verify", "u8", "warm", 16),
        ("run", "f32", "cold", 2),
        ("run", "f32", "network", 16),
    ],
)
def test_a_cache_of_correct_results_is_caught(native, tmp_path, command, dtype, cache, entry_count):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty,reference"]
    options += ["--conv", "in=1x16x16x32,out=32,k=3", "--dtype", dtype, "--cache", cache]
    env = {"FAULT": "reuse", "FAULT_COUNT": str(entry_count)}
    options += QUICK if command == "run" else []
    report, _ = run_job(native, tmp_path, command, *options, status=1, env=env)
    (row,) = report["not_measured"]
    assert (row["backend"], row["status"]) == ("faulty", "wrong")
    assert "not reuse earlier results" in row["reason"]


def test_an_output_that_equals_the_poison_is_not_called_stale(native, tmp_path):
    # About one in 256 of these one-byte outputs is 0x5a on the probe's input.
    layers = [f"--conv=name=l{index},in=1x1x1x4,out=1" for index in range(300)]
    options = ["--dtype", "u8,s8", "--backend", "reference", "--budget", "0.1"]
    report, _ = run_job(native, tmp_path, "run", *layers, *options)
    assert len(report["benchmarks"]) == 600


@pytest.mark.parametrize("cache", ["warm", "network"])
def test_a_layer_that_reads_one_tensor_twice_is_verified(native, tmp_path, cache):
    layers = [{"name": "a", "in": [1, 8, 8, 4], "out": 8}]
    layers += [{"name": "b", "op": "add", "from": ["a", "a"]}]
    path = tmp_path / "net.json"
    path.write_text(json.dumps({"name": "net", "whole": True, "layers": layers}))
    options = ["--model", path, "--kind", "add", "--cache", cache, *QUICK]
    report, _ = run_job(native, tmp_path, "run", *options)
    assert len(report["benchmarks"]) == 3
