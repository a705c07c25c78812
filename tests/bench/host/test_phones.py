"""The command line on fake phones: their kernel files, scheduler and PMU."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from arm import arm_build
from builds import Build

HELPERS = "tests/bench/host"
ONE_CASE = ("--conv", "in=1x8x8x16,out=16", "--backend", "native", "--budget", "0.3")
HWCAP_FP16 = 0x600


@dataclass
class Phone:
    build: Build
    root: Path

    def set_fake(self, name, value):
        """fake_scheduler.c and fake_pmu.c list the names."""
        (self.root / "fake").mkdir(exist_ok=True)
        (self.root / "fake" / name).write_text(f"{value}\n")

    def command(self, *args):
        library = self.build.directory / HELPERS / "libfake_kernel.so"
        preload = {"LD_PRELOAD": str(library)}
        if self.build.launcher:
            preload = {"QEMU_SET_ENV": f"LD_PRELOAD={library}"}
        return self.build.run(*args, env={"CONVBENCH_SYSROOT": str(self.root), **preload})

    def run(self, *args, status=0):
        """Returns the report, and the table as if no line had been wrapped."""
        output = self.root / "report.json"
        result = self.command("run", *ONE_CASE, *args, "-o", output)
        assert result.returncode == status, result.stderr
        return json.loads(output.read_text()), " ".join(result.stdout.split())


@pytest.fixture
def phone(request, tmp_path):
    def make(name, build=None):
        build = build or request.getfixturevalue("native")
        environment = {"CONVBENCH_SYSROOT": str(tmp_path)}
        build.run(name, program=f"{HELPERS}/write_phone", env=environment, check=True)
        return Phone(build, tmp_path)

    return make


def test_each_cluster_is_reported_and_the_default_is_a_big_core(phone):
    report, table = phone("snapdragon-810").run()
    context = report["context"]
    assert [
        (c["name"], c["core"], c["max_mhz"], c["cpus"]) for c in context["cpu"]["clusters"]
    ] == [
        ("prime", "Cortex-A57", 2016, [4, 5, 6, 7]),
        ("little", "Cortex-A53", 1512, [0, 1, 2, 3]),
    ]
    assert context["mhz_per_cpu"] == 2016
    assert context["cores"][0]["cpus"] == [7]
    assert "Cortex-A57" in table


def test_each_of_three_clusters_gets_its_own_rows_peaks_and_clock(phone):
    report, _ = phone("snapdragon-855").run("--cpu", "each")
    cores = report["context"]["cores"]
    assert [(c["cluster"], c["cpus"], c["conditions"]["mhz"]["max"]) for c in cores] == [
        ("prime", [7], 2841.6),
        ("mid", [6], 2419.2),
        ("little", [3], 1785.6),
    ]
    assert all(core["peaks"]["bandwidth"] for core in cores)
    assert cores[0]["conditions"]["celsius"] == {"min": 44.6, "max": 44.6}
    suffixes = {row["cluster"]: row["name"].split("/f16")[1] for row in report["benchmarks"]}
    assert suffixes == {"prime": "", "mid": "/cpu:mid", "little": "/cpu:little"}


@pytest.mark.parametrize("options", [(), ("--cpu", "prime"), ("--threads", "2")])
def test_a_run_measures_the_prime_core_although_it_is_isolated_when_idle(phone, options):
    device = phone("snapdragon-855")
    device.set_fake("core-ctl", "6-7")
    report, _ = device.run(*options)
    (core,) = report["context"]["cores"]
    assert core["cpus"] == ([7, 6] if "--threads" in options else [7])
    assert [row["cluster"] for row in report["benchmarks"]] == ["prime"]


def test_info_shows_three_clusters(phone):
    text = phone("snapdragon-855").command("info").stdout
    assert all(word in text for word in ("prime", "mid", "little", "Cortex-A76", "Cortex-A55"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--cpu", "mid"), "choose from prime, little, each, or a list of the CPUs 0-7"),
        (("--threads", "9"), "9 threads need a CPU each, but this process is allowed only 8"),
        (("--cpu", "little", "--threads", "5"), "only 4 (CPU 0-3)"),
        (("--counters", "cycles instructions"), "with commas between them"),
    ],
)
def test_what_the_phone_cannot_do_is_refused_in_one_line(phone, options, message):
    device = phone("snapdragon-810")
    result = device.command("run", *ONE_CASE, *options, "-o", device.root / "report.json")
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert message in line


def test_the_run_goes_on_without_a_core_s_name_or_clock(phone):
    report, table = phone("blank").run()
    assert report["benchmarks"][0]["real_time"] > 0
    assert report["context"]["mhz_per_cpu"] == 0
    assert "cores are unknown" in table
    assert "cpuinfo" not in table


def test_six_counters_on_two_give_five_counts_and_name_the_sixth(phone):
    device = phone("snapdragon-855")
    device.set_fake("counters", 2)
    codes = {"cycles": 0, "instructions": 1, "r3": 3, "L1D_CACHE": 4, "branch-misses": 5}
    report, table = device.run("--counters", ",".join([*codes, "bus-cycles"]))
    counts = report["benchmarks"][0]["counters"]
    assert {name: count / counts["cycles"] for name, count in counts.items()} == pytest.approx(
        {name: code + 1 for name, code in codes.items()}
    )
    assert "bus-cycles: no such event on this core" in table


def test_no_ratio_is_built_on_a_cluster_whose_counters_stay_at_zero(phone):
    device = phone("snapdragon-855")
    device.set_fake("dead", "4-7")
    report, table = device.run("--cpu", "each")
    counted = {row["cluster"] for row in report["benchmarks"] if row.get("counters")}
    assert counted == {"little"}
    assert "stays at 0" in table
    assert not {"nan", "-nan", "inf"} & set(table.split())


def test_timing_goes_on_when_counting_is_denied(phone):
    device = phone("snapdragon-855")
    device.set_fake("denied", 1)
    report, table = device.run()
    (row,) = report["benchmarks"]
    assert row["real_time"] > 0
    assert "counters" not in row
    assert table.count("security.perf_harden") == table.count("perf_event_paranoid") == 1


def test_list_counters_shows_the_events_of_the_cluster_in_use(phone):
    text = phone("snapdragon-855").command("list", "counters").stdout
    assert all(word in text for word in ("armv8_cortex_a76", "stall_backend_mem", "ASE_SPEC"))
    assert "armv8_cortex_a55" not in text
    assert "L3D_CACHE_REFILL" not in text


def test_a_sample_that_changed_core_is_retaken(phone):
    device = phone("snapdragon-855")
    device.set_fake("moves", 24)  # two for each timing, and up to nine timings calibrate
    report, table = device.run()
    retake_count = report["context"]["cores"][0]["conditions"]["retaken_moved"]
    assert 3 <= retake_count <= 11
    assert f"{retake_count} samples retaken after a change of core" in table


def test_a_case_that_always_runs_on_another_core_gets_no_time(phone):
    device = phone("snapdragon-855")
    device.set_fake("moves", 10**9)
    output = device.root / "report.json"
    assert device.command("run", *ONE_CASE, "-o", output).returncode != 0
    report = json.loads(output.read_text())
    assert report["benchmarks"] == []
    assert "another core" in report["not_measured"][0]["reason"]


def test_a_paced_run_records_the_clock_and_the_temperature(phone):
    report, table = phone("snapdragon-855").run("--rate", "100")
    paced = report["benchmarks"][0]["paced"]
    assert (paced["clock_source"], set(paced["mhz"])) == ("cpufreq", {2841.6})
    assert set(paced["celsius"]) == {44.6}
    assert "44.6 to 44.6" in table


def test_a_throttled_sample_is_retaken(phone):
    device = phone("snapdragon-855")
    device.set_fake("hot-cap", 1920000)
    report, table = device.run()
    conditions = report["context"]["cores"][0]["conditions"]
    assert (conditions["retaken_throttled"], conditions["kept_throttled"]) == (1, 0)
    assert "1 sample retaken after throttling; capped as low as 1920 of 2841 MHz" in table


@pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a76", "a64fx", "max"])
def test_only_the_instructions_that_an_arm_core_runs_are_trusted(cpu):
    result = arm_build(cpu=cpu).run(program=f"{HELPERS}/test_cores")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "OK ] claimed_instructions_count_only_if_they_run" in result.stdout


@pytest.mark.parametrize(
    ("cpu", "present", "absent"),
    [
        ("cortex-a76", {"neonfp16", "neondot"}, {"neonfhm", "neoni8mm", "sve", "sme"}),
        ("a64fx", {"neonfp16", "sve"}, {"neondot", "sve2", "sme"}),
        ("max", {"neonfhm", "neondot", "neoni8mm", "sve", "sve2", "sme"}, set()),
    ],
)
def test_arm_features_are_reported_as_a_set(cpu, present, absent):
    context = json.loads(arm_build(cpu=cpu).run("info", "--json").stdout)
    for features in (context["cpu"]["features"], context["cores"][0]["features"]):
        assert present <= set(features)
        assert not absent & set(features)


def test_a_kernel_that_claims_fp16_for_a_core_without_it_causes_a_skip_and_no_trap(phone):
    device = phone("exynos-9810", arm_build(cpu="cortex-a53"))
    device.set_fake("hwcap", HWCAP_FP16)
    report, _ = device.run("--backend", "reference,xnnpack,native")
    context = report["context"]
    assert "neonfp16" in context["cpu"]["features"]
    assert context["cores"][0]["features"] == ["neon"]
    assert context["figures"] == "emulated"
    assert "xnnpack" in {case["backend"] for case in report["not_measured"]}
    for case in report["not_measured"]:
        assert case["status"] == "skipped"
        assert "FP16" in case["reason"]
    assert all(row["real_time"] > 0 for row in report["benchmarks"])
