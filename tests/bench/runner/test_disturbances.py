"""What disturbs one timing stays out of the results, and out of other backends' times."""

import json
import time
from pathlib import Path

import pytest

from jobs import QUICK, TINY, get_faulty_plugin, run_job, start_job

pytestmark = pytest.mark.exclusive

INJECTED_NS = 2e8


@pytest.fixture
def chain(tmp_path):
    layers = [{"name": "first", "in": [1, 8, 8, 16], "out": 16}]
    layers += [{"name": f"layer{index}", "out": 16} for index in range(3)]
    path = tmp_path / "chain.json"
    path.write_text(json.dumps({"name": "chain", "whole": True, "layers": layers}))
    return ["--model", path, "--kind", "conv"]


def get_samples(report):
    return [sample for row in report["benchmarks"] for sample in row["samples"]]


@pytest.mark.parametrize("cache", ["warm", "cold", "network"])
def test_a_timing_with_time_off_the_cpu_is_retaken(native, tmp_path, chain, cache):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--cache", cache]
    options += ["--budget", "8"] if cache == "network" else ["--filter", "first", "--budget", "3"]
    report, _ = run_job(native, tmp_path, "run", *chain, *options, env={"FAULT": "one-wait"})
    assert len(get_samples(report)) > len(report["benchmarks"])
    assert max(get_samples(report)) < INJECTED_NS


def test_a_rejected_network_iteration_is_discarded_for_every_layer(native, tmp_path, chain):
    plugin = get_faulty_plugin(native)
    env = {"FAULT": "migrate", "FAULT_WORKER_FILE": str(tmp_path / "n"), "LD_PRELOAD": str(plugin)}
    options = ["--plugin", plugin, "--backend", "faulty", "--cache", "network", "--budget", "5"]
    report, _ = run_job(native, tmp_path, "run", *chain, *options, env=env)
    assert report["context"]["cores"][0]["conditions"]["retaken_moved"] > 0
    assert len(get_samples(report)) >= len(report["benchmarks"]) == 4
    assert max(get_samples(report)) < INJECTED_NS


def test_a_layer_is_not_called_wrong_for_the_nan_of_an_earlier_one(native, tmp_path):
    layers = [{"name": "a", "in": [1, 8, 8, 4], "out": 16}, {"name": "b", "out": 8}]
    path = tmp_path / "net.json"
    path.write_text(json.dumps({"name": "net", "whole": True, "layers": layers}))
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--kind", "conv"]
    options += ["--model", path, "--cache", "network"]
    report, _ = run_job(native, tmp_path, "verify", *options, status=1, env={"FAULT": "nan"})
    assert [row["status"] for row in report["not_measured"]] == ["wrong", "failed"]
    assert "an earlier layer wrote NaN" in report["not_measured"][1]["reason"]


def read_workers(parent):
    """The state and the thread count of each child process."""
    try:
        pids = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
        fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split() for pid in pids]
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [(each[0], int(each[17])) for each in fields]


@pytest.mark.parametrize("command", ["run", "ab"])
def test_a_backend_with_a_spinning_thread_is_stopped_while_another_runs(native, tmp_path, command):
    backends = {
        "run": ["--backend", "native,faulty"],
        "ab": ["--base-backend", "native", "--new-backend", "faulty"],
    }[command]
    options = ["--plugin", get_faulty_plugin(native), *backends, "--budget", 600]
    process = start_job(
        native, command, *TINY, *options, "-o", tmp_path / "r.json", env={"FAULT": "spin"}
    )
    try:
        deadline = time.monotonic() + 120
        while not (("T", 2) in (workers := read_workers(process.pid)) and len(workers) == 2):
            assert time.monotonic() < deadline and process.poll() is None
        assert sorted(thread_count for _, thread_count in workers) == [1, 2]
    finally:
        process.terminate()
        process.communicate()


def test_a_backend_with_a_spinning_thread_is_still_measured(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "native,faulty", *QUICK]
    report, _ = run_job(native, tmp_path, "run", *TINY, *options, env={"FAULT": "spin"})
    assert [row["backend"] for row in report["benchmarks"]] == ["native", "faulty"] * 2


def test_a_backend_with_a_child_process_is_stopped_while_another_runs(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "native,faulty", "--budget", 600]
    process = start_job(
        native, "run", *TINY, *options, "-o", tmp_path / "r.json", env={"FAULT": "fork"}
    )
    try:
        deadline = time.monotonic() + 120
        while not (("T", 1) in (workers := read_workers(process.pid)) and len(workers) == 2):
            assert time.monotonic() < deadline and process.poll() is None
    finally:
        process.terminate()
        process.communicate()


def test_a_child_process_does_not_make_a_crash_look_like_a_hang(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", *TINY]
    report, _ = run_job(native, tmp_path, "verify", *options, status=1, env={"FAULT": "fork-crash"})
    assert [row["status"] for row in report["not_measured"]] == ["crashed"] * 2
