import json
import shutil

import pytest

from jobs import SMALL_NETWORK, TINY, get_faulty_plugin, get_names, run_job, write_script

pytestmark = pytest.mark.exclusive

SAME_CODE = "Both sides load the same code"


def write_wrapper(native, path, before):
    return write_script(path, f'{before}\nexec "{native.executable}" "$@"')


def test_equal_sides_are_named_and_measured_all_the_same(sanitized, tmp_path):
    report, result = run_job(sanitized, tmp_path, "ab", *TINY, "--budget", "3", "--threshold", "4%")
    paired = report["context"]["paired"]
    assert (paired["same_code"], paired["threshold"], paired["total_threshold"]) == (
        True,
        0.04,
        0.04,
    )
    assert SAME_CODE in result.stdout
    assert "Sanitizer" not in result.stderr
    assert [row["backend"] for row in report["benchmarks"]] == ["xnnpack", "native"] * 2
    for row in report["benchmarks"]:
        assert len(row["samples"]) == len(row["base"]["samples"]) == row["change"]["pairs"] >= 1
        assert row["iterations"] == row["base"]["iterations"]
    assert max(map(len, result.stdout.splitlines())) <= 100


def test_a_copy_behind_a_wrapper_that_prints_is_the_same_code(native, tmp_path):
    copy = shutil.copy(native.executable, tmp_path / "a copy")
    base = write_script(tmp_path / "base", f'echo starting; cd /; "{copy}" "$@"')
    _, result = run_job(
        native, tmp_path, "ab", "base", native.executable, *TINY, "--budget", "1", cwd=base.parent
    )
    assert SAME_CODE in result.stdout


def test_more_work_in_one_layer_is_blamed_on_it(native, tmp_path):
    new = write_wrapper(native, tmp_path / "new", "export FAULT=slow FAULT_COUNT=4")
    options = [
        "--plugin",
        get_faulty_plugin(native),
        "--backend",
        "faulty",
        "--threshold",
        "50",
        "--budget",
        "600",
    ]
    report, _ = run_job(native, tmp_path, "ab", native.executable, new, *TINY, *options)
    assert report["context"]["paired"]["decided"]
    result = native.run("compare", tmp_path / "report.json", "--json", tmp_path / "verdict.json")
    cases = json.loads((tmp_path / "verdict.json").read_text())["cases"]
    assert result.returncode == 1
    assert {case["name"]: case["verdict"] for case in cases} == {
        "conv/a/faulty/f16": "slower",
        "conv/b/faulty/f16": "same",
    }


def test_two_backends_are_matched_by_layer(native, tmp_path):
    sides = ["--base-backend", "reference", "--new-backend", "native", "--budget", "1"]
    report, result = run_job(native, tmp_path, "ab", *TINY, *sides)
    assert get_names(report["benchmarks"]) == ["conv/a/native/f16", "conv/b/native/f16"]
    assert [row["base"]["name"] for row in report["benchmarks"]] == [
        "conv/a/reference/f16",
        "conv/b/reference/f16",
    ]
    assert report["totals"][0]["cases"] == get_names(report["benchmarks"])
    assert SAME_CODE not in result.stdout


def test_two_kernels_of_one_backend(native, tmp_path):
    sides = ["--base-kernel", "operators", "--new-kernel", "runtime", "--kind", "network"]
    options = [*SMALL_NETWORK, "--dtype", "f32", "--budget", "1"]
    report, _ = run_job(native, tmp_path, "ab", *sides, *options)
    (row,) = report["benchmarks"]
    assert (row["backend"], row["base"]["kernel"], row["kernel"]) == (
        "xnnpack",
        "operators",
        "runtime",
    )


def test_two_builds_of_one_plugin(native, tmp_path):
    copy = shutil.copy(get_faulty_plugin(native), tmp_path / "old.so")
    sides = ["--base-plugin", copy, "--new-plugin", get_faulty_plugin(native), "--budget", "1"]
    report, _ = run_job(native, tmp_path, "ab", *TINY, *sides)
    assert {(row["base"]["backend"], row["backend"]) for row in report["benchmarks"]} == {
        ("faulty", "faulty")
    }


@pytest.mark.parametrize("cache", ["cold", "network"])
def test_cache_modes(native, tmp_path, cache):
    options = ["--cache", cache, "--filter", "b01|^network", "--budget", "2"]
    report, _ = run_job(native, tmp_path, "ab", *SMALL_NETWORK, *options)
    assert report["not_measured"] == []
    assert {row["cache"] for row in report["benchmarks"]} == {cache}
    assert {row["layer"] for row in report["benchmarks"]} >= {"b01.depthwise", "network"}


def test_a_case_that_one_side_declines_is_left_out_of_the_totals(native, tmp_path):
    new = write_wrapper(native, tmp_path / "new", "export FAULT=decline")
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--budget", "1"]
    report, _ = run_job(native, tmp_path, "ab", native.executable, new, *TINY, *options)
    (row,) = report["not_measured"]
    assert (row["layer"], row["status"], row["base_status"]) == ("b", "skipped", "ok")
    assert report["totals"][0]["cases"] == ["conv/a/faulty/f16"]
    assert native.run("compare", tmp_path / "report.json").returncode == 1


def test_a_backend_that_the_new_side_has_lost_fails_the_comparison(native, tmp_path):
    replace = """sed -u 's/"native"/"absent"/'"""
    remove = """sed -u 's/"native":{[^[]*"default":true/"other":{"default":false/'"""
    new = write_script(tmp_path / "new", f'{replace} | "{native.executable}" "$@" | {remove}')
    report, _ = run_job(native, tmp_path, "ab", native.executable, new, *TINY, "--budget", "1")
    assert {
        (row["backend"], row["status"], row["base_status"]) for row in report["not_measured"]
    } == {("native", "skipped", "ok")}
    assert native.run("compare", tmp_path / "report.json").returncode == 1


def test_a_base_that_goes_wrong_is_named_as_the_base(native, tmp_path):
    base = write_wrapper(
        native, tmp_path / "base", f'export FAULT=late-wrong FAULT_WORKER_FILE="{tmp_path}/n"'
    )
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty"]
    report, result = run_job(
        native, tmp_path, "ab", base, native.executable, *TINY, *options, status=1
    )
    assert (report["benchmarks"], report["totals"]) == ([], [])
    assert "conv/a/faulty/f16: wrong: on the base side: " in result.stderr


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("""echo '{"version": 99}'; cat >/dev/null""", "version 99"),
        ("echo '{broken'; cat >/dev/null", "does not speak"),
        ("exec yes", "no answer within 1 s"),
        ("exec cat /dev/zero", "longer than"),
        ("kill -SEGV $$", "signal 11"),
    ],
)
def test_a_side_that_is_no_convbench_is_refused(native, tmp_path, body, cause):
    other = write_script(tmp_path / "other", body)
    result = native.run("ab", other, native.executable, *TINY, "--timeout", "1", cwd=tmp_path)
    assert result.returncode == 2
    assert str(other) in result.stderr
    assert cause in result.stderr
