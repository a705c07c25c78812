"""`convbench cycles` on the real bundle."""

import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

from arm import SCRIPTS, arm_bundle
from builds import ROOT
from convbench.cycles.cores import find_core
from convbench.cycles.guest import write_system_files

POINTWISE = "name=pointwise,in=1x7x7x24,out=40,act=relu"
DEPTHWISE = "name=depthwise,in=1x14x14x16,out=16,groups=16,k=3"
LAYERS = ("--conv", POINTWISE, "--conv", DEPTHWISE)


def run_script(*args):
    return subprocess.run([*SCRIPTS, *map(str, args)], capture_output=True, text=True, check=False)


def run_cycles(core, *args):
    return run_script("cycles", "--core", core, "--bundle", arm_bundle(), *args)


def get_report(core, *args, status=0):
    result = run_cycles(core, *args, "-o", "-")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def index_by_case(rows):
    return {(row["layer"], row["backend"]): row for row in rows}


def build_plugin(directory, name, statement):
    path = directory / f"{name}.so"
    options = ["-shared", "-fPIC", "-O2", f"-I{ROOT}", f"-I{ROOT}/include", "-o", path]
    source = Path(__file__).with_name("injected_faults.c")
    defines = [f'-DNAME="{name}"', f"-DINJECTED_STATEMENT={statement}"]
    subprocess.run(["aarch64-linux-gnu-gcc", *options, *defines, source], check=True)
    return f"--plugin={path}"


@pytest.fixture(scope="module")
def little(tmp_path_factory):
    path = tmp_path_factory.mktemp("cycles") / "a55.json"
    result = run_cycles("cortex-a55", *LAYERS, "-o", path)
    assert result.returncode == 0, result.stderr
    return path, json.loads(path.read_text()), result.stdout


@pytest.fixture(scope="module")
def big():
    return get_report("neoverse-n1", *LAYERS)


def test_the_report_is_an_ordinary_one_that_says_it_is_modelled(little):
    _, report, table = little
    jsonschema.validate(report, json.loads((ROOT / "results/report.schema.json").read_text()))
    assert report["context"]["figures"] == "modelled"
    assert report["context"]["cpu"]["name"] == "cortex-a55"
    assert table.startswith("Modelled, not measured")
    assert max(map(len, table.splitlines())) <= 100
    assert [row["backend"] for row in report["benchmarks"]] == ["xnnpack", "native"] * 2
    for row in report["benchmarks"]:
        assert row["real_time"] == row["modelled_cycles"] >= row["floor_cycles"]
        assert row["instructions"] > row["multiply_adds"] > 0.9 * row["macs"] / 8


def test_the_table_sums_the_layers_beside_the_peer(little):
    _, report, table = little
    sums = {"native": 0, "xnnpack": 0}
    for row in report["benchmarks"]:
        sums[row["backend"]] += row["modelled_cycles"]
    (cells,) = (line.split() for line in table.splitlines() if line.startswith("sum"))
    assert (cells[3], cells[7]) == (f"{sums['native']:,.0f}", f"{sums['xnnpack']:,.0f}")


def test_an_onnx_model_is_imported_on_the_host():
    model = "/usr/share/libonnx-testdata/data/pytorch-converted/test_Conv2d/model.onnx"
    report = get_report("cortex-a55", "--model", model, "--backend=native")
    assert (report["context"]["options"]["model"], len(report["benchmarks"])) == (model, 1)


def test_our_gemm_wastes_no_lane_at_40_channels(little):
    row = index_by_case(little[1]["benchmarks"])["pointwise", "native"]
    assert row["multiply_adds"] == row["macs"] / 8


def test_both_backends_see_the_core(little, big):
    for report, is_a55 in ((little[1], True), (big, False)):
        ours = index_by_case(report["benchmarks"])["pointwise", "native"]
        assert ("ld64" in ours["kernel"]) == ("ld64" in ours["traced_function"]) == is_a55
    # Debian 13 strips the names of XNNPACK's kernels, but not their addresses.
    theirs = [
        index_by_case(report["benchmarks"])["pointwise", "xnnpack"] for report in (little[1], big)
    ]
    assert theirs[0]["traced_function"] != theirs[1]["traced_function"]
    assert all(row["profile"][row["traced_function"]] > row["multiply_adds"] for row in theirs)


def test_the_guest_sees_the_caches_of_the_core_and_not_of_the_host(tmp_path):
    write_system_files(find_core("cortex-a53"), tmp_path)
    paths = sorted(tmp_path.glob("sys/devices/system/cpu/cpu0/cache/index*/size"))
    assert [path.read_text().strip() for path in paths] == ["32K", "512K", "", "", ""]


def test_a_second_run_gives_the_same_cycles_and_passes_the_gate(little, tmp_path):
    path, report, _ = little
    again = tmp_path / "again.json"
    assert run_cycles("cortex-a55", *LAYERS, "-o", again).returncode == 0
    assert json.loads(again.read_text())["benchmarks"] == report["benchmarks"]
    assert run_script("compare", path, again).returncode == 0


def test_skipping_verification_is_reported_and_keeps_the_pipeline_cycles(little):
    report = get_report("cortex-a55", "--conv", POINTWISE, "--backend=native", "--no-verify")
    jsonschema.validate(report, json.loads((ROOT / "results/report.schema.json").read_text()))
    (row,) = report["benchmarks"]
    verified = index_by_case(little[1]["benchmarks"])["pointwise", "native"]
    assert row["pipeline_cycles"] == verified["pipeline_cycles"]
    assert (row["verified"], "error" in row) == (False, False)
    assert (verified["verified"], "error" in verified) == (True, True)
    assert "not verified" in " ".join(report["context"]["notes"])


def test_a_report_from_another_version_of_the_model_is_not_comparable(little, tmp_path):
    path, report, _ = little
    context = {
        key: value for key, value in report["context"].items() if key != "cycle_model_version"
    }
    (tmp_path / "old.json").write_text(json.dumps(report | {"context": context}))
    result = run_script("compare", tmp_path / "old.json", path)
    assert result.returncode == 3
    assert "cycle model" in result.stdout + result.stderr


def test_a_slower_kernel_fails_the_gate(little, tmp_path):
    slower = tmp_path / "slower.json"
    kernel = "--kernel=f16-depthwise-any-neonfp16"
    assert run_cycles("cortex-a55", *LAYERS, kernel, "-o", slower).returncode == 0
    run_script("compare", little[0], slower, "--json", tmp_path / "verdicts.json")
    cases = json.loads((tmp_path / "verdicts.json").read_text())["cases"]
    assert {case["name"]: case["verdict"] for case in cases}[
        "conv/depthwise/native/f16"
    ] == "slower"


def test_each_result_states_the_known_error_of_its_core(little, big):
    assert "cortex-a55 is unvalidated" in little[2]
    assert little[1]["context"]["model_error"] is None
    median_error = big["context"]["model_error"]["median_error"]
    assert f"median {median_error:g}%" in " ".join(big["context"]["notes"])


def test_a_sweep_shows_the_traffic_once_the_weights_exceed_l1():
    options = ("--conv=in=1x1x1x256,out=8", "--sweep=out=32,512", "--backend=native")
    small, large = get_report("cortex-a76", *options)["benchmarks"]
    assert (small["sweep"], large["sweep"]) == tuple(
        {"field": "out", "value": n} for n in ("32", "512")
    )
    assert (small["cache_traffic_bytes"]["l2"], small["memory_stall_cycles"]) == (0, 0)
    assert large["cache_traffic_bytes"]["l2"] == pytest.approx(256 * 512 * 2, rel=0.05)
    assert large["modelled_cycles"] > large["pipeline_cycles"]


def test_a_sweep_labels_its_points_and_counts_unused_lanes_against_the_limit(tmp_path):
    options = ("--conv=in=1x4x4x32,out=8,name=a", "--sweep=out=9,16", "--backend=native")
    table = run_cycles("cortex-a76", *options, "-o", tmp_path / "sweep.json").stdout
    partial, whole = json.loads((tmp_path / "sweep.json").read_text())["benchmarks"]
    assert partial["floor_cycles"] > partial["limit_time"] == 16 * 32 * 9 / 16
    assert whole["limit_time"] == 16 * 32 * 16 / 16
    assert re.findall(r"^(?:a|sum) \S*", table, re.M) == ["a out=9", "a out=16"]
    assert f"layers out=16: L1 {whole['cache_traffic_bytes']['l1'] / 1024:,.1f}, L2 0.0" in table


def test_an_unknown_option_lists_only_options_that_are_accepted():
    message = run_cycles("cortex-a55", "--sweeep=out=8").stderr
    assert {"--sweep", "--backend"} <= set(message.split())
    assert not {"--threads", "--cpu", "--cache", "--single-case"} & set(
        message.replace(",", "").split()
    )


def test_sme_gets_instruction_counts_and_no_cycles(tmp_path):
    statement = (
        '__asm__ volatile(".arch armv9-a+sme; smstart; .rept 7; '
        'fmopa za0.s, p0/m, p0/m, z0.h, z1.h; .endr; smstop" ::: "d8", "d9", "d10", "d11", "d12", '
        '"d13", "d14", "d15")'
    )
    options = (build_plugin(tmp_path, "sme", statement), "--backend=sme,reference")
    (row,) = get_report("c1-ultra", "--conv=in=1x2x2x8,out=8", *options)["not_measured"]
    assert (row["status"], row["sme_instructions"], row["sme_outer_products"]) == ("skipped", 9, 7)


def test_plugins_are_traced_to_the_instruction_and_their_faults_cost_only_their_cases(tmp_path):
    statements = {
        "plain": '__asm__ volatile("")',
        "longer": '__asm__ volatile(".rept 1000; fmla v31.4s, v30.4s, v30.4s; .endr" ::: "v31")',
        "wrong": "((struct layer *)state)->output[5] += 1",
        "crashing": "__builtin_trap()",
    }
    plugins = [build_plugin(tmp_path, *item) for item in statements.items()]
    backends = f"--backend={','.join(statements)}"
    layer = "name=small,in=1x2x2x8,out=8"
    report = get_report("cortex-a55", "--conv", layer, *plugins, backends, status=1)
    plain, longer = report["benchmarks"]
    assert longer["multiply_adds"] - plain["multiply_adds"] == 1000
    assert longer["instructions"] - plain["instructions"] == pytest.approx(1000, abs=10)
    assert longer["modelled_cycles"] - plain["modelled_cycles"] == pytest.approx(4000, abs=50)
    assert [row["status"] for row in report["not_measured"]] == ["wrong", "crashed"]


def test_a_hanging_plugin_is_given_up(tmp_path):
    hanging = build_plugin(tmp_path, "hanging", "extern int pause(void); pause()")
    options = ("--backend=hanging,native", "--timeout=8")
    report = get_report("cortex-a55", "--conv", POINTWISE, hanging, *options, status=1)
    assert [row["backend"] for row in report["benchmarks"]] == ["native"]
    assert [row["status"] for row in report["not_measured"]] == ["hung"]


def test_a_whole_network_is_modelled_with_its_fusions(tmp_path):
    layers = [
        {"name": "expand", "in": [1, 8, 8, 16], "out": 32},
        {"name": "swish", "op": "hardswish", "in": [1, 8, 8, 32]},
        {"name": "project", "in": [1, 8, 8, 32], "out": 16},
    ]
    path = tmp_path / "net.json"
    path.write_text(json.dumps({"name": "net", "whole": True, "layers": layers}))
    rows = get_report("cortex-a510", "--model", path, "--kind", "all")["benchmarks"]
    *parts, whole = (row for row in rows if row["backend"] == "native")
    assert whole["kind"] == "network"
    assert whole["multiply_adds"] == sum(row["multiply_adds"] for row in parts)
    assert whole["instructions"] < sum(row["instructions"] for row in parts)
    assert index_by_case(rows)["network", "xnnpack"]["kernel"] in ("runtime", "operators")


def test_fhm_takes_twice_the_multiply_adds_and_is_more_exact():
    options = ("--conv", "in=1x4x4x256,out=16", "--backend=native", "--kernel=all")
    rows = {row.get("variant"): row for row in get_report("neoverse-v2", *options)["benchmarks"]}
    default, wide = rows[None], rows["f16-gemm-8x8-neonfhm"]
    assert (default["accumulator"], wide["accumulator"]) == ("f16", "f32")
    assert wide["multiply_adds"] == 2 * default["multiply_adds"]
    assert wide["error"]["relative_l2"] < default["error"]["relative_l2"] / 4


def test_a_core_without_fp16_says_so_and_keeps_the_earlier_report(tmp_path):
    path = tmp_path / "baseline.json"
    path.write_text("earlier")
    result = run_cycles("cortex-a53", "--conv", POINTWISE, "-o", path)
    assert path.read_text() == "earlier"
    assert result.returncode == 3
    assert "FP16" in result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("pentium",), "the choices are cortex-a53, "),
        (("cortex-a55", "--backend", "natvie"), "unknown backend 'natvie'"),
        (("cortex-a55", "--threads", "2"), "--threads does not apply"),
        (("cortex-a55", "--cache=cold"), "--cache does not apply"),
        (("cortex-a55", "--budget", "1"), "cycles has no option '--budget'"),
        (("cortex-a55", "stray"), "`convbench cycles --help`"),
        (("cortex-a55", "--timeout", "nan"), "--timeout takes seconds"),
        (("cortex-a55", "--suite", "trixie"), "--suite is for building a bundle"),
        (("cortex-a55", "-o", ROOT), "cannot write"),
    ],
)
def test_bad_usage_gets_one_line(args, message):
    result = run_cycles(*args)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
