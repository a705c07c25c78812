"""`device` with a real adb client and a real adbd, in an emulated phone with a PMU."""

import json
import shlex
import signal
import subprocess

import jsonschema
import pytest

from arm import arm_build, arm_bundle
from builds import ROOT
from convbench.bundle.archive import get_start_command, open_bundle
from convbench.cross.sysroot import TRIPLET

from . import guest
from .phones import start_device, wait_for_exit, wait_until

DIRECTORY = "/data/local/tmp/convbench"
LAYER = "in=1x8x8x16,out=16"
SMALL = ("--conv", LAYER, "--backend", "xnnpack,native")
ONE = ("--conv", LAYER, "--backend", "native")
BRIEF = ("--budget", 1)
ENDLESS = ("verify", "--backend", "reference", "--resolution", 448)


class Guest:
    def __init__(self, lab, cpu):
        self.lab = lab
        self.serial = lab.boot(cpu)

    def shell(self, script):
        return self.lab.adb("-s", self.serial, "shell", script)

    def start(self, *args):
        """With the ready bundle, unless the arguments name a source."""
        ready = () if "--source" in args else ("--bundle", arm_bundle())
        options = {"env": self.lab.env, "cwd": self.lab.directory}
        return start_device("-s", self.serial, *ready, *args, **options)

    def run(self, *args):
        result = wait_for_exit(self.start(*args))
        assert result.returncode == 0, result.stderr + result.stdout
        return result

    def report(self, *args):
        result = self.run(*args, "-o", "report.json")
        assert DIRECTORY not in result.stdout + result.stderr
        report = json.loads((self.lab.directory / "report.json").read_text())
        jsonschema.validate(report, json.loads((ROOT / "results/report.schema.json").read_text()))
        return report

    def processes(self):
        return self.shell("ps -A -w -o args | grep 'bin/[c]onvbench'").stdout

    def fixed_log(self):
        return self.shell("cd /data/local/tmp; cat fixed.log; rm fixed.log").stdout.split()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if subprocess.run([*guest.UNSHARE, "true"], check=False).returncode:
        pytest.skip("user namespaces are not allowed here")
    with guest.lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def phone(lab):
    return Guest(lab, "neoverse-n1")


@pytest.fixture(scope="module")
def unknown_phone(lab):
    """Its core is known to neither libpfm4 nor cpuinfo."""
    return Guest(lab, "max,sve=off,pauth=off")


@pytest.fixture(scope="module")
def first_report(phone):
    return phone.report(
        "run", *SMALL, *BRIEF, "--source", ROOT, "--label", 'it\'s $(all) "text"; é'
    )


def test_the_guest_gives_its_user_no_more_than_android_does(phone):
    facts = phone.shell("stat -c %u /proc/$$; getconf PAGESIZE; echo ${HOME-none}")
    assert facts.stdout.split() == ["2000", "16384", "none"]
    assert phone.shell("cd /data/local/tmp && touch a && ln -s a b").returncode == 0
    for attempt in ("ln a c", "mkfifo d", "ls /bin", "ls /lib", "ls /usr", "mkdir /tmp", "ls /tmp"):
        assert phone.shell(f"cd /data/local/tmp && {attempt}").returncode == 1, attempt


def test_run_returns_a_verified_report_with_counts(phone, first_report):
    context = first_report["context"]
    assert context["figures"] == "emulated"
    assert context["label"] == 'it\'s $(all) "text"; é'
    assert context["cores"][0]["core"] == "Neoverse-N1"
    assert {"serial": phone.serial, "page_bytes": 16384}.items() <= context["device"].items()
    rows = {row["backend"]: row for row in first_report["benchmarks"]}
    assert set(rows) == {"xnnpack", "native"}
    assert (rows["native"]["isa"], rows["native"]["accumulator"]) == ("neonfp16", "f16")
    for row in rows.values():
        assert 0 < row["error"]["relative_l2"] < 0.01
        # One instruction does eight multiply-adds at most.
        assert row["macs"] / 8 < row["counters"]["instructions"] < row["macs"]


def test_a_paced_run_returns_its_latencies(phone):
    report = phone.report("run", *SMALL, *BRIEF, "--rate", "30")
    for row in report["benchmarks"]:
        assert len(row["paced"]["start_s"]) == len(row["samples"])
    assert report["summary"][0]["paced"]["rate_hz"] == 30


def test_a_second_run_pushes_nothing_and_counts_the_same(phone, first_report):
    phone.lab.take_calls()
    second = phone.report("run", *SMALL, *BRIEF)
    calls = phone.lab.take_calls()
    assert f"{phone.serial} pull " in calls
    assert f"{phone.serial} push " not in calls
    for old, new in zip(first_report["benchmarks"], second["benchmarks"], strict=True):
        counted = old["counters"]["instructions"]
        assert new["counters"]["instructions"] == pytest.approx(counted, rel=0.01)


def test_ab_compares_a_bundle_with_a_bare_executable(phone):
    report = phone.report("ab", arm_bundle(), open_bundle(arm_bundle()).executable, *ONE, *BRIEF)
    assert report["context"]["paired"]["base"]["executable"] == str(arm_bundle())
    assert report["context"]["paired"]["same_code"]
    (row,) = report["benchmarks"]
    assert 0 < row["base"]["error"]["relative_l2"] < 0.01
    assert row["change"]["pairs"] > 0


@pytest.mark.parametrize("which", ["phone", "unknown_phone"])
def test_instruction_counts_agree_with_a_loop_of_known_length(request, which):
    device = request.getfixturevalue(which)
    assert json.loads(device.run("info", "--json").stdout)["device"]["serial"] == device.serial
    program = "tests/bench/host/count_loop"
    build = arm_build("trixie", "clang", targets=[program])
    device.lab.adb("-s", device.serial, "push", build.directory / program, "/data/local/tmp/loop")
    command = get_start_command(f"{DIRECTORY}/bundle", "/data/local/tmp/loop")
    events = ["instructions", "INST_RETIRED", "r8"]
    from_libpfm = "arm_n1::INST_RETIRED"
    loop = json.loads(device.shell(shlex.join([*command, ",".join([*events, from_libpfm])])).stdout)
    counts = [repeat[event] for repeat in loop["counts"] for event in events]
    assert counts == pytest.approx([loop["expected"]] * 9, rel=0.01)
    if which == "phone":
        assert loop["counts"][0][from_libpfm] == pytest.approx(loop["expected"], rel=0.01)
    else:
        assert isinstance(loop["counts"][0][from_libpfm], str)  # the reason


def test_all_devices_are_counted_even_one_that_no_library_knows(lab, phone, unknown_phone):
    args = ("--all", "--bundle", arm_bundle(), "run", *ONE, *BRIEF, "-o", "all.json")
    result = wait_for_exit(start_device(*args, env=lab.env, cwd=lab.directory))
    assert result.returncode == 0, result.stderr
    for device in (phone, unknown_phone):
        report = json.loads(
            (lab.directory / f"all-{device.serial.replace(':', '_')}.json").read_text()
        )
        assert report["context"]["device"]["serial"] == device.serial
        (row,) = report["benchmarks"]
        assert row["counters"]["instructions"] > row["macs"] / 8


def test_a_plug_in_goes_along(phone):
    plugin = phone.lab.directory / "my kernel.so"
    build = [
        f"{TRIPLET}-gcc",
        "-O2",
        "-shared",
        "-fPIC",
        "-march=armv8.2-a+fp16",
        f"-I{ROOT}/include",
    ]
    subprocess.run([*build, ROOT / "examples/pointwise.c", "-o", plugin], check=True)
    report = phone.report("verify", "--conv", LAYER, "--plugin", plugin.name)
    assert len({row["backend"] for row in report["benchmarks"]}) == 4


def test_profile_loops_a_case(phone):
    result = phone.run("profile", "--conv", LAYER, "--iterations", "3")
    assert result.returncode == 0, result.stderr
    assert ": 3 iterations in " in result.stdout


def test_the_archive_runs_by_hand(phone):
    phone.lab.adb("-s", phone.serial, "push", arm_bundle(), "/data/local/tmp/b.tar.gz")
    script = "cd /data/local/tmp && tar xzf b.tar.gz && convbench-aarch64/convbench list backends"
    assert "xnnpack" in phone.shell(script).stdout


@pytest.mark.parametrize("how", ["ctrl-c", "unplugged"])
def test_an_interrupted_run_leaves_nothing_behind(phone, first_report, how):
    process = phone.start("--fixed-performance", *ENDLESS, "-o", "lost.json")
    wait_until(lambda: process.poll() is not None or " worker" in phone.processes(), pause_s=1)
    if how == "ctrl-c":
        process.send_signal(signal.SIGINT)
        assert wait_for_exit(process).returncode == 130
    else:
        phone.lab.adb("disconnect", phone.serial)
        result = wait_for_exit(process)
        assert phone.lab.connect(phone.serial)
        assert result.returncode == 3
        assert f"lost the connection to {phone.serial}" in result.stderr
        wait_until(lambda: "false" in phone.shell("cat /data/local/tmp/fixed.log").stdout)
    assert phone.processes() == ""
    assert phone.fixed_log() == ["true", "false"]
    assert not (phone.lab.directory / "lost.json").exists()
    assert len(phone.report("verify", *ONE)["benchmarks"]) == 1


def test_a_noexec_directory_is_named(phone):
    result = wait_for_exit(phone.start("--dir", "/sdcard/convbench", "info"))
    assert result.returncode == 2
    assert "/sdcard/convbench" in result.stderr
    assert "noexec" in result.stderr
