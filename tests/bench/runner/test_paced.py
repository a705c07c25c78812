import math
import statistics

import pytest

from jobs import SMALL_NETWORK, TINY, get_faulty_plugin, get_names, run_job

ONE_LAYER = TINY[:2]


def test_the_whole_network_is_called_once_in_each_period(native, tmp_path):
    report, result = run_job(
        native, tmp_path, "run", *SMALL_NETWORK, "--rate", "20Hz", "--budget", "2"
    )
    assert get_names(report["benchmarks"]) == [
        f"mobilenet-v3-small/network/{backend}/f16/rate:20" for backend in ("xnnpack", "native")
    ]
    for row in report["benchmarks"]:
        paced, latencies = row["paced"], sorted(row["samples"])
        assert len(paced["start_s"]) == len(paced["mhz"]) == len(latencies)
        assert all(start_s >= index / 20 for index, start_s in enumerate(paced["start_s"]))
        assert paced["latency"] == {
            "p50": statistics.median(latencies),
            "p90": latencies[math.ceil(90 * len(latencies) / 100) - 1],
            "p99": latencies[-1],
            "max": latencies[-1],
        }
    assert "Paced at 20 Hz" in result.stdout
    assert "clock MHz" in result.stdout


def test_an_overrun_misses_its_deadline_and_those_of_the_dropped_periods(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--rate", "200"]
    env = {"FAULT": "periodic-wait", "FAULT_COUNT": "1"}  # 20 ms in each call
    report, result = run_job(
        native, tmp_path, "run", *ONE_LAYER, *options, "--budget", "1.5", env=env
    )
    paced = report["benchmarks"][0]["paced"]
    assert paced["period_count"] == 300  # verification takes none of the budget
    assert paced["missed_count"] == paced["period_count"]
    assert len(paced["start_s"]) <= math.ceil(paced["period_count"] / 5)
    assert f"{paced['missed_count']} of {paced['period_count']}" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rate", "0"], "--rate takes a number above 0 and up to 1000"),
        (["--rate", "30", "--cache", "cold"], "--rate excludes --cache cold"),
        (["--rate", "30", "--kernel", "fastest"], "either --rate or --kernel fastest"),
        (["--rate", "1000", "--budget", "2000"], "limit of 1000000 calls"),
    ],
)
def test_a_rate_that_cannot_be_kept_is_refused(native, tmp_path, options, message):
    result = native.run("run", *ONE_LAYER, *options, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
