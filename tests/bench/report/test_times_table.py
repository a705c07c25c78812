import os
import pty
import re
import subprocess
import termios

import pytest

from jobs import QUICK, TINY, run_job

SPECS = [f"--conv=in=1x{size}x{size}x8,out=8,name=l{size}" for size in (8, 32, 4, 16)]


@pytest.mark.parametrize("order", ["network", "time", "headroom"])
def test_sort_orders_the_layers_by_the_own_backend(native, tmp_path, order):
    report, result = run_job(native, tmp_path, "run", *SPECS, "--sort", order, *QUICK)
    get_key = {
        "network": lambda row: row["op_index"],
        "time": lambda row: -row["real_time"],
        "headroom": lambda row: -max(row["real_time"] - row["limit_time"], 0),
    }[order]
    rows = sorted((row for row in report["benchmarks"] if row["role"] == "own"), key=get_key)
    assert re.findall(r"^l\d+", result.stdout, re.M) == [row["layer"] for row in rows]


@pytest.mark.parametrize(("options", "line_count"), [([], 1), (["--backend=reference,native"], 5)])
def test_reference_has_only_its_sum_unless_it_is_named(native, tmp_path, options, line_count):
    _, result = run_job(native, tmp_path, "run", *TINY, *options, *QUICK)
    assert len(re.findall(r" reference +\d", result.stdout)) == line_count


def test_an_explicit_dtype_adds_no_baseline(native, tmp_path):
    report, _ = run_job(native, tmp_path, "run", *TINY, "--dtype", "f16", *QUICK)
    assert "baselines" not in report


LONG_NAME = "encoder.stage_1.block_2.depthwise_convolution"
LONG_SPEC = f"--conv=in=1x112x112x8,out=8,k=3,s=2,groups=8,name={LONG_NAME}"


def test_a_long_name_is_cut_and_its_shape_is_not(native, tmp_path):
    report, result = run_job(native, tmp_path, "run", LONG_SPEC, *QUICK)
    shape = re.escape(report["benchmarks"][0]["shape"])
    assert re.search(rf"^\S+…\S+ +{shape} +reference", result.stdout, re.M)


def test_a_wide_terminal_shows_the_whole_name(native, tmp_path):
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 160))
    command = [native.executable, "run", LONG_SPEC, *QUICK, "-o", tmp_path / "report.json"]
    subprocess.run(command, stdout=slave, check=True)
    text = os.read(master, 1 << 16).decode()
    os.close(slave)
    os.close(master)
    assert re.search(rf"^{LONG_NAME} +\S+ k3 s2 +reference", text, re.M)


def test_a_label_that_repeats_the_name_is_omitted(native, tmp_path):
    specs = ("--conv=in=1x4x4x8,out=8,name=a,label=a", "--conv=in=1x4x4x8,out=8,name=b,label=c")
    report, _ = run_job(native, tmp_path, "run", *specs, "--backend=native", *QUICK)
    assert [row.get("layer_label") for row in report["benchmarks"]] == [None, "c"]
