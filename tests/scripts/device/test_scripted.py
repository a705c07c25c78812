"""`device` against a scripted adb: choosing devices, sending files, and every way to fail."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
from pathlib import Path

import pytest

from builds import ROOT
from convbench.arguments import FILE_OPTIONS, SWITCHES, XNNPACK_OPTIONS
from convbench.bundle import archive
from convbench.device.translate import Translator
from convbench.libraries import get_venv_directory
from reporting import make_pair, make_paired_report

from .phones import FakeHost, create_fake_bundle, wait_for_exit, wait_until

ARM_ELF = b"\x7fELF" + bytes(14) + b"\xb7\x00"
X86_ELF = b"\x7fELF" + bytes(14) + b"\x3e\x00"
LINKER_WARNING = "WARNING: linker: libc.so: unused DT entry: type 0x6ffffffe arg 0x1458"
RUN = ("run", "-o", "out.json")


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path)


@pytest.fixture
def phone(host):
    return host.attach("A1")


def read_context(host, name="out.json"):
    return json.loads((host.directory / name).read_text())["context"]


def get_pushed_files(host):
    return [call.rpartition("/")[2] for call in host.take_calls() if " push " in call[:20]]


def assert_fails(result, status, *words):
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize("old", [False, True], ids=["lf", "crlf"])
def test_the_report_comes_back_with_the_facts_of_the_device(host, phone, old):
    if old:
        (phone.directory / "old").touch()
    result = host.run(*RUN)
    assert (result.returncode, result.stdout) == (0, "a table\n"), result.stderr
    assert re.findall("wrote .*", result.stderr) == ["wrote out.json"]
    state = {
        "charging": True,
        "battery_percent": 87,
        "battery_celsius": 29.3,
        "screen": "off",
        "cpu_celsius": 44.25,
        "thermal_status": "none",
    }
    expected = {
        "serial": "A1",
        "model": "Test Phone (2)",
        "soc": "SM8550",
        "android": "15",
        "os_build": "maker/test/test:15/AP4A.250105.002/1:user/release-keys",
        "fixed_performance": False,
        "before": state,
        "after": state,
    }
    assert expected.items() <= read_context(host)["device"].items()
    assert read_context(host)["notes"] == []
    assert not list(phone.directory.glob("tmp/*/convbench-run-*"))


def test_what_a_device_does_not_tell_is_left_out(host, phone):
    for tool in ("getprop", "dumpsys"):
        phone.install_tool(tool, "echo not found >&2; exit 127")
    assert host.run(*RUN).returncode == 0
    device = read_context(host)["device"]
    assert "model" not in device
    assert device["before"] == {}


def test_heat_is_noted(host, phone):
    phone.set_behaviour('echo 3 >"$PHONE/heat"')
    result = host.run(*RUN)
    note = "the device was hot: thermal status none before the run, severe after it"
    assert note in result.stderr
    assert read_context(host)["notes"] == [note]


def test_old_adb_hides_no_failure_and_no_earlier_report_is_pulled(host, phone):
    (phone.directory / "old").touch()
    assert host.run(*RUN).returncode == 0
    leftover = phone.directory / "tmp/convbench/convbench-run-0/report.json"
    leftover.parent.mkdir()
    leftover.write_text('{"context": {}}')
    (host.directory / "out.json").write_text("earlier")
    host.take_calls()

    phone.set_behaviour("exit 2")
    assert_fails(host.run(*RUN), 2)
    phone.set_behaviour("exit 0")
    assert_fails(host.run(*RUN), 3, "left no report")
    phone.set_behaviour("kill -s SEGV $$")
    assert_fails(host.run(*RUN), 1, "signal 11")
    assert (host.directory / "out.json").read_text() == "earlier"
    assert not [call for call in host.take_calls() if call.startswith("-s A1 pull")]


def test_a_closed_pipe_does_not_cost_the_report(host, phone):
    reader, writer = os.pipe()
    os.close(reader)
    process = host.start(*RUN, stdout=writer)
    os.close(writer)
    assert wait_for_exit(process).returncode == 0
    assert read_context(host)["device"]["serial"] == "A1"


def test_a_wrong_result_keeps_its_status_and_its_report(host, phone):
    phone.set_behaviour("status=1")
    assert host.run(*RUN).returncode == 1
    assert read_context(host)["device"]["serial"] == "A1"


@pytest.mark.parametrize(
    ("tool", "script", "words"),
    [
        ("chmod", ":", ["/data/local/tmp/convbench", "noexec", "--dir"]),
        ("mkdir", "echo Read-only file system; exit 1", ["cannot write", "Read-only"]),
        ("uname", "echo x86_64", ["A1 is x86_64", "AArch64"]),
    ],
)
def test_a_device_that_cannot_run_the_bundle_says_why(host, phone, tool, script, words):
    phone.install_tool(tool, script)
    assert_fails(host.run(*RUN), 2, *words)
    assert get_pushed_files(host) == []


def test_a_push_that_fails_with_status_0_is_noticed_and_mended(host, phone):
    (phone.directory / "full").touch()
    assert_fails(host.run(*RUN), 2, "cannot push", "No space left")
    (phone.directory / "full").unlink()
    assert host.run(*RUN).returncode == 0


@pytest.mark.parametrize(
    ("states", "args", "words"),
    [
        ([], [], ["no device is attached"]),
        (["device model:Pixel_8", "device"], [], ["S0 (Pixel_8)", "S1 (ready)", "-s SERIAL"]),
        (["unauthorized usb:1-2"], [], ["S0 (unauthorized", "accept the prompt"]),
        (["offline"], ["--all"], ["S0 (offline"]),
        (["no permissions (missing udev rules?); see [x] usb:1"], [], ["S0 (no permissions"]),
        (["device", "offline"], ["-s", "S1"], ["S1 is not ready", "S0 (ready)"]),
        (["device"], ["-s", "S9"], ["'S9'", "S0 (ready)"]),
    ],
)
def test_without_one_usable_device_they_are_listed(host, states, args, words):
    for number, state in enumerate(states):
        host.attach(f"S{number}", state)
    assert_fails(host.run(*args, *RUN), 2, *words)
    assert host.take_calls() == ["devices -l"]


@pytest.mark.parametrize("way", ["before", "after", "environment"])
def test_every_call_names_the_device(host, phone, way):
    serial = "adb-B2 (2)._adb-tls-connect._tcp"
    host.attach(serial)
    args = {"before": ["-s", serial, *RUN], "after": [*RUN, "-s", serial], "environment": RUN}[way]
    host.env["ANDROID_SERIAL"] = serial if way == "environment" else "A1"
    assert host.run(*args).returncode == 0
    listing, *calls = host.take_calls()
    assert listing == "devices -l"
    assert {call.removeprefix(f"-s {serial} ")[:4] for call in calls} == {"shel", "push", "pull"}


def test_arguments_stay_text(host, phone):
    texts = ["a b", "$(touch $PHONE/x) `id` $HOME", "'\"\\;&|*>", "é\nλ", ""]
    labels = [word for text in texts for word in ("--label", text)]
    result = host.run("--dir", "/data/local/tmp/it's here", *RUN, *labels, "--filter=--all")
    assert result.returncode == 0, result.stderr
    assert phone.arguments()[:-2] == ["run", *labels, "--filter=--all"]
    assert not (phone.directory / "x").exists()


def test_named_files_go_along_and_only_changes_are_pushed(host, phone):
    files = {
        "--model": "my net's.json",
        "--plugin": "a/same.so",
        "--input": "b/same.so",
        "--weights": "w.npy",
        "--bias": "-b.npy",
        "--expected": "é.npy",
        "--library": "libextra.so",
    }
    for option, name in files.items():
        (host.directory / name).parent.mkdir(exist_ok=True)
        (host.directory / name).write_bytes(ARM_ELF + option.encode())
    args = [*RUN, *(f"{option}={name}" for option, name in files.items())]
    phone.set_behaviour('echo "$3: bad" >&2')

    assert "my net's.json: bad" in host.run(*args).stderr.splitlines()
    sent = dict(zip(phone.arguments()[1::2], phone.arguments()[2::2], strict=True))
    sent["--library"] = phone.directory / "tmp/convbench/bundle/lib/libextra.so"
    for option in files:
        assert Path(sent[option]).read_bytes() == ARM_ELF + option.encode()
    assert len(get_pushed_files(host)) == 9

    assert host.run(*args).returncode == 0
    assert get_pushed_files(host) == []
    (host.directory / "w.npy").write_bytes(b"other")
    create_fake_bundle(host.directory / "edited", "# edited")
    assert host.run(*args, "--bundle", "edited").returncode == 0
    assert sorted(get_pushed_files(host)) == ["convbench", "w.npy"]

    assert host.run(*RUN, "--weights", "oihw:w.npy").returncode == 0
    assert phone.arguments()[2] == f"oihw:{sent['--weights']}"
    assert not sent["--library"].exists()


@pytest.mark.parametrize("command", ["run", "ab", "verify", "info"])
def test_every_switch_and_file_option_of_the_executable_is_known(native, command):
    options = re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+) ?(\S*)", native.run(command, "-h").stdout)
    assert options
    assert {name for name, value in options if not value} <= set(SWITCHES)
    files = {name for name, value in options if re.search("FILE|DIRECTORY", value)}
    assert files <= {*FILE_OPTIONS, *XNNPACK_OPTIONS, "--model", "--output", "--resume"}


def test_profile_needs_no_report_and_shows_the_command_line(host, phone):
    result = host.run("profile", "--iterations", "5")
    assert result.returncode == 0, result.stderr
    assert re.search(r"simpleperf.*convbench profile --iterations 5\n", result.stderr)


def test_a_run_without_a_result_keeps_the_earlier_report(host, phone):
    (host.directory / "out.json").write_text("earlier")
    phone.set_behaviour("benchmarks= status=3")
    assert_fails(host.run(*RUN), 3, "left out.json unchanged")
    assert (host.directory / "out.json").read_text() == "earlier"


def save_paired_report(host, **context):
    report = make_paired_report(make_pair("a", 0), **context)
    (host.directory / "out.json").write_text(json.dumps(report))
    return report


def test_the_report_to_resume_is_sent_with_the_paths_of_the_device(host, phone):
    (host.directory / "w.npy").write_bytes(b"weights")
    report = save_paired_report(host, device={"serial": "A1"}, options={"weights": "oihw:w.npy"})
    result = host.run("ab", "--resume", "out.json", "--weights", "oihw:w.npy", "-o", "out.json")
    assert result.returncode == 0, result.stderr
    sent = dict(zip(phone.arguments()[1::2], phone.arguments()[2::2], strict=True))
    copy = json.loads(Path(sent["--resume"]).read_text())
    assert copy["benchmarks"] == report["benchmarks"]
    # The fake adb maps the device's root into the phone's directory, in commands only.
    weights = sent["--weights"].replace(str(phone.directory), "/data/local")
    assert copy["context"]["options"] == {"weights": weights}


def test_the_report_of_another_device_is_not_resumed(host, phone):
    save_paired_report(host, device={"serial": "B2"})
    assert_fails(host.run("ab", "--resume", "out.json"), 2, "another device", "B2 against A1")
    assert not (phone.directory / "arguments").exists()


def test_a_model_is_imported_on_the_host(host, phone):
    model = Path("/usr/share/libonnx-testdata/data/pytorch-converted/test_Conv2d/model.onnx")
    host.env |= {"CONVBENCH_VENV": str(get_venv_directory())}
    result = host.run(*RUN, "--model", model, "--batch", 3)
    assert result.returncode == 0, result.stderr
    (layer,) = json.loads(Path(phone.arguments()[2]).read_text())["layers"]
    assert layer["in"] == [3, 7, 5, 3]


@pytest.mark.parametrize("relative", ["m.safetensors", "data/m.safetensors"])
def test_the_weights_go_along_with_their_network_file(host, phone, relative):
    (host.directory / "data").mkdir()
    (host.directory / relative).write_bytes(b"weights")
    (host.directory / "m.json").write_text(json.dumps({"whole": True, "weights": relative}))
    result = host.run(*RUN, "--model", "m.json")
    assert result.returncode == 0, result.stderr
    sent = Path(phone.arguments()[2])
    assert (sent.parent / json.loads(sent.read_text())["weights"]).read_bytes() == b"weights"


def test_where_the_report_goes(host, phone):
    assert host.run("verify").stdout == "a table\n"
    assert json.loads(host.run("run", "-o", "-").stdout)["context"]["device"]["serial"] == "A1"
    assert not list(host.directory.glob("*.json"))
    for _ in range(2):
        host.run("run")
    assert len(list(host.directory.glob("*-A1*.json"))) == 2
    host.env["CONVBENCH_RESULTS"] = "elsewhere"
    host.run("run")
    assert len(list(host.directory.glob("elsewhere/*-A1.json"))) == 1


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "--model", "missing.json"], ["cannot read missing.json"]),
        (["run", "--plugin", "x86.so"], ["x86.so is not built for AArch64"]),
        (["ab", "x86.so", "x86.so"], ["x86.so is not built for AArch64"]),
        (["ab", "x86.so"], ["two builds"]),
        (["ab", "--base-xnnpack", "phones"], ["--base-xnnpack", "bundle --xnnpack"]),
        (["ab", "--resume", "missing.json"], ["cannot read missing.json"]),
        (["run", "stray"], ["'stray'"]),
        (["run", "--label"], ["--label", "needs a value"]),
        (["run", "-o", "x86.so/out.json"], ["cannot write x86.so/out.json"]),
        (["run", "--input", "x86.so", "-o", "x86.so"], ["would be overwritten"]),
        (["run", "--all", "-o", "-"], ["--all", "-o FILE"]),
        (["run", "-o", "phones"], ["cannot write phones"]),
        (["run", "--suite", "trixie"], ["--suite", "--bundle"]),
        (["run", "--dir", "relative"], ["absolute"]),
        (["list"], ["invalid choice", "verify"]),
    ],
)
def test_bad_usage_is_refused_before_the_device_is_touched(host, phone, args, words):
    (host.directory / "x86.so").write_bytes(X86_ELF)
    assert_fails(host.run(*args), 2, *words)
    assert not list((phone.directory / "tmp").iterdir())


def test_ab_runs_each_bundle_on_its_own_libraries_and_builds_nothing(host, phone):
    for side in ("base", "new"):
        archive.pack(
            create_fake_bundle(host.directory / side, f"# {side}"), host.directory / f"{side}.tgz"
        )
    host.bundle = None
    phone.set_behaviour('[ "$1" != ab ] || { "$2" worker && "$3" worker; }\ntail -n 1 "$0"; echo')
    result = host.run("ab", "base.tgz", "--label", "x", "new.tgz", "-o", "out.json")
    assert result.returncode == 0, result.stderr
    assert [line for line in result.stdout.splitlines() if "#" in line] == [
        "# base",
        "# new",
        "# new",
    ]


def test_all_devices_run_at_once_with_a_report_each(host):
    phones = [host.attach(serial) for serial in ("A1", "10.0.0.2:5555")]
    host.attach("C3", "unauthorized")
    for phone, other in zip(phones, reversed(phones), strict=True):
        phone.set_behaviour(
            f'until [ -e "{other.directory}/arguments" ]; do sleep 0.05; done; echo hi >&2'
        )
    result = host.run("--all", *RUN)
    assert_fails(result, 2, "left out C3 (unauthorized", "[A1] hi\n", "[10.0.0.2:5555] hi\n")
    assert "== A1 ==\na table\n" in result.stdout
    assert read_context(host, "out-A1.json")["device"]["serial"] == "A1"
    assert read_context(host, "out-10.0.0.2_5555.json")["device"]["serial"] == "10.0.0.2:5555"


def test_two_runs_never_share_a_device(host, phone):
    phone.set_hanging()
    first = host.start(*RUN)
    phone.await_run()
    phone.set_behaviour("")
    elsewhere = ("--dir", "/data/local/tmp/other")
    assert_fails(host.run("--wait", 0, *elsewhere, *RUN), 3, f"in use by process {first.pid}")
    second = host.start(*RUN)
    assert "waiting up to" in second.stderr.readline()
    assert phone.is_running()
    first.terminate()
    wait_for_exit(first)
    assert wait_for_exit(second).returncode == 0


def test_runs_that_start_together_keep_a_report_each(host, phone):
    assert [wait_for_exit(run).returncode for run in [host.start("run"), host.start("run")]] == [
        0,
        0,
    ]
    assert len(list(host.directory.glob("*-A1.json"))) == 2


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_stops_the_run_and_undoes_fixed_performance(host, phone, name):
    number = signal.Signals[name]
    phone.set_hanging()
    process = host.start("--fixed-performance", *RUN, start_new_session=True)
    phone.await_run()
    assert phone.read_log("fixed") == ["true"]
    os.killpg(process.pid, number)  # as a terminal does
    result = wait_for_exit(process)
    if number == signal.SIGKILL:
        wait_until(lambda: len(phone.read_log("fixed")) == 2)
    else:
        assert_fails(result, 128 + number)
    assert phone.read_log("fixed") == ["true", "false"]
    assert not phone.is_running()
    assert not (host.directory / "out.json").exists()


def test_a_run_that_ignores_the_signal_is_killed(host, phone):
    phone.set_hanging("trap '' TERM")
    process = host.start(*RUN)
    phone.await_run()
    process.send_signal(signal.SIGINT)
    assert wait_for_exit(process).returncode == 130
    assert not phone.is_running()


@pytest.mark.parametrize("behaviour", ["", "exit 2", "kill -s KILL $$"])
def test_fixed_performance_ends_with_the_run(host, phone, behaviour):
    phone.set_behaviour(behaviour)
    host.run(*RUN)
    assert phone.read_log("fixed") == []
    host.run(*RUN, "--fixed-performance")
    assert phone.read_log("fixed") == ["true", "false"]


def test_fixed_performance_that_was_left_on_is_ended_by_the_next_run(host, phone):
    working = (phone.directory / "bin/cmd").read_text()
    phone.install_tool("cmd", f'[ "$3" = true ] || exit 20\n{working}')
    assert "may still be on" in host.run("--fixed-performance", *RUN).stderr
    phone.install_tool("cmd", working)
    assert host.run(*RUN).returncode == 0
    assert phone.read_log("fixed") == ["true", "false"]


@pytest.mark.parametrize(
    ("output", "status"),
    [
        (
            "Failed to set FIXED_PERFORMANCE mode\n"
            "This is likely because Power HAL AIDL is not implemented on this device",
            255,
        ),
        ("Unknown command: set-fixed-performance-mode-enabled", 255),
        ("No shell command implementation.", 0),
    ],
)
def test_a_device_without_fixed_performance_gives_its_own_reason(host, phone, output, status):
    phone.install_tool("cmd", f"echo '{LINKER_WARNING}\n{output}' >&2; exit {status}")
    result = host.run("--fixed-performance", *RUN)
    assert_fails(result, 2, *output.splitlines())
    assert "Android 11" not in result.stderr
    assert "linker" not in result.stderr
    assert not (phone.directory / "arguments").exists()


@pytest.mark.parametrize("behaviour", ["", "exit 2"])
def test_a_wake_lock_is_held_for_the_run_only(host, phone, behaviour):
    phone.set_behaviour(f'cp "$PHONE/wakelock.log" "$PHONE/during.log"; {behaviour}')
    host.run(*RUN)
    assert phone.read_log("during") == ["acquire"]
    assert phone.read_log("wakelock") == ["acquire", "release"]


def test_a_device_without_the_wake_lock_command_still_runs(host, phone):
    phone.install_tool("cmd", 'echo "Unknown command: $2"; exit 255')
    assert host.run(*RUN).returncode == 0
    assert not (phone.directory / "tmp/convbench/awake").exists()


def test_the_temperature_comes_from_dumpsys_if_the_thermal_zones_are_denied(host, phone):
    phone.set_behaviour('echo 61.5 >"$PHONE/celsius"')
    assert host.run(*RUN).returncode == 0
    assert read_context(host)["cores"][0]["conditions"] == {
        "celsius": {"min": 44.25, "max": 61.5},
        "sensor": "dumpsys thermalservice",
    }
    phone.set_behaviour("""conditions='"celsius": {"min": 50, "max": 51}'""")
    assert host.run(*RUN).returncode == 0
    assert read_context(host)["cores"][0]["conditions"] == {"celsius": {"min": 50, "max": 51}}


@pytest.mark.parametrize("old", [False, True], ids=["two streams", "one stream"])
def test_warnings_on_stderr_are_not_parsed(host, phone, old):
    if old:
        (phone.directory / "old").touch()
    warn = f"echo '{LINKER_WARNING}' >&2"
    for tool in ("cat", "md5sum", "chmod", "mkdir", "grep", "rm", "flock"):
        phone.install_tool(tool, f'{warn}; exec {shutil.which(tool)} "$@"')
    for tool in ("cmd", "uname", "getprop", "dumpsys"):
        phone.install_tool(tool, f"{warn}\n{(phone.directory / 'bin' / tool).read_text()}")
    result = host.run("--fixed-performance", *RUN)
    assert result.returncode == 0, result.stderr
    assert read_context(host)["device"]["soc"] == "SM8550"
    assert phone.read_log("fixed") == ["true", "false"]


@pytest.mark.parametrize(
    "serials",
    [
        ("0123456789ABCDEF", "0123456789ABCDEF"),
        ("", "????????????"),
        ("my test device", "*1"),
        ("10.0.0.2:5555", "10.0.0.2_5555"),
    ],
)
def test_every_listed_device_can_be_used(host, serials):
    phones = [host.attach(serial) for serial in serials]
    result = host.run(*RUN, "-t", 2)
    assert result.returncode == 0, result.stderr
    assert [(phone.directory / "arguments").exists() for phone in phones] == [False, True]

    for index, phone in enumerate(phones):
        phone.install_tool("getprop", f"echo '[ro.product.model]: [model {index}]'")
    result = host.run("--all", *RUN)
    assert result.returncode == 0, result.stderr
    models = {
        read_context(host, path)["device"]["model"] for path in host.directory.glob("out-*.json")
    }
    assert models == {"model 0", "model 1"}


def test_a_shared_serial_is_refused_with_the_transport_ids(host):
    for _ in range(2):
        host.attach("SAME")
    assert_fails(host.run("-s", "SAME", *RUN), 2, "(Test_Phone, -t 1)", "(Test_Phone, -t 2)")
    assert_fails(host.run("-t", 3, *RUN), 2, "transport ID 3")


def test_a_ready_bundle_needs_no_unix_only_module(host, phone):
    archive.pack(archive.open_bundle(host.bundle), host.directory / "bundle.tar.gz")
    host.bundle = "bundle.tar.gz"
    result = wait_for_exit(host.start(*RUN, script=ROOT / "tests/scripts/without_unix.py"))
    assert result.returncode == 0, result.stderr
    assert read_context(host)["device"]["serial"] == "A1"


def test_a_terminal_sees_progress_while_the_run_goes_on(host, phone):
    phone.set_hanging("printf '\\r 10%%\\r 20%%' >&2")
    ours, theirs = pty.openpty()
    process = host.start(*RUN, stderr=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal, contextlib.ExitStack() as stack:
        stack.callback(wait_for_exit, process)
        stack.callback(process.terminate)
        seen = b""
        while b"20%" not in seen:
            seen += terminal.read(1000)
    assert "--progress" in phone.arguments()


def test_output_is_translated_wherever_it_is_cut():
    data = "é /data/a/b.json\r\n/data/a\r\r\n5%\r/data/".encode()
    for cut in range(len(data)):
        pieces = []
        translator = Translator({"/data/a/b.json": "b", "/data/a": "a"}, pieces.append)
        translator.feed(data[:cut])
        translator.feed(data[cut:])
        translator.close()
        assert "".join(pieces) == "é b\na\n5%\r/data/"
