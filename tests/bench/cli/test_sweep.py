import json
import re

import pytest

from jobs import QUICK, run_job

SPEC = "in=1x8x8x8,out=8,k=3"


def plan_rows(build, *options):
    result = build.run("plan", "--backend", "native", *options)
    assert result.returncode == 0, result.stderr
    return [case["row"] for case in json.loads(result.stdout)["cases"]]


@pytest.mark.parametrize(
    ("spec", "sweep", "shapes"),
    [
        (SPEC, "out=4:13:4", ["8x8x8>4 k3", "8x8x8>8 k3", "8x8x8>12 k3"]),
        (" IN=1x8x8x8, Out = 8", " OUT = 5, 3, 5, ", ["8x8x8>5", "8x8x8>3"]),
        ("in=1x8x8x8", "out=1,3:4", ["8x8x8>1", "8x8x8>3", "8x8x8>4"]),
        (SPEC, "in=1x8x8x2:1x8x8x5:3", ["8x8x2>8 k3", "8x8x5>8 k3"]),
        (SPEC, "resolution=4,6x5", ["4x4x8>8 k3", "6x5x8>8 k3"]),
        (SPEC, "channels=3,9", ["8x8x3>8 k3", "8x8x9>8 k3"]),
        (f"{SPEC},groups=8", "channels=3,9", ["8x8x3>3 k3", "8x8x9>9 k3"]),
    ],
)
def test_the_plan_lists_a_case_for_each_value(native, spec, sweep, shapes):
    assert [row["shape"] for row in plan_rows(native, "--conv", spec, "--sweep", sweep)] == shapes


def test_a_swept_network_equals_the_network_at_each_value(native):
    swept = plan_rows(native, "--sweep", "resolution=64,96")
    for value in ("64", "96"):
        rows = plan_rows(native, "--resolution", value)
        assert [(row["name"], row["macs"]) for row in swept if row["sweep"]["value"] == value] == [
            (f"{row['name']}/resolution:{value}", row["macs"]) for row in rows
        ]


def test_each_point_is_timed_and_summarised(native, tmp_path):
    report, result = run_job(
        native, tmp_path, "run", "--conv", SPEC, "--sweep", "batch=1,3", *QUICK
    )
    rows = [row for row in report["benchmarks"] if row["backend"] == "native"]
    assert [row["macs"] for row in rows] == [64 * 9 * 64, 3 * 64 * 9 * 64]
    points = report["summary"][0]["sweep"]["points"]
    assert [(point["value"], point["real_time"]) for point in points] == [
        (row["sweep"]["value"], row["real_time"]) for row in rows
    ]
    assert re.findall(r"^batch=\d", result.stdout, re.M) == ["batch=1", "batch=3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--conv", SPEC, "--sweep", "out"], "takes one FIELD=A,B,C"),
        (["--conv", SPEC, "--sweep", "out=1,k=3"], "takes one FIELD=A,B,C"),
        (["--conv", SPEC, "--sweep", "out=1:9:0"], "positive STEP"),
        (["--conv", SPEC, "--sweep", "out=9:1:1"], "LAST is below FIRST"),
        (["--conv", SPEC, "--sweep", "out=1:2000000000:1"], "at most 256 values"),
        (["--conv", SPEC, "--sweep", "groups=1,3"], "--sweep groups=3: "),
        (["--conv", SPEC, "--sweep", "outs=1"], "unknown field 'outs'"),
        (["--conv", SPEC, "--sweep", "k=1", "--sweep", "s=1"], "more than once"),
        (["--sweep", "out=8,16"], "needs --conv"),
        (["--sweep", "batch=1,2", "--batch", "4"], "either --batch or --sweep"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause(native, options, message):
    result = native.run("plan", *options)
    assert result.returncode == 2
    assert message in result.stderr
