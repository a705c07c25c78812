"""Faults around a run. Each gives the right result or a clear error, and damages nothing."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest

from jobs import (
    QUICK,
    TINY,
    get_faulty_plugin,
    has_exited,
    load_report,
    run_job,
    start_job,
    wait_until,
)

EARLIER = '{"an": "earlier report"}\n'


@pytest.fixture
def earlier(tmp_path):
    directory = tmp_path / "out"
    directory.mkdir()
    (directory / "r.json").write_text(EARLIER)
    return directory / "r.json"


def is_untouched(report):
    return report.read_text() == EARLIER and list(report.parent.iterdir()) == [report]


def start_paused_job(native, tmp_path, output, command="run", *options):
    """A job in the middle of its sampling, and the ID of its worker."""
    mark = tmp_path / "pid"
    env = {
        **os.environ,
        "FAULT": "pause",
        "FAULT_PID_FILE": mark,
        "FAULT_WORKER_FILE": tmp_path / "n",
    }
    options = [
        "--plugin",
        get_faulty_plugin(native),
        "--backend",
        "native,faulty",
        "--timeout",
        600,
        *options,
    ]
    process = start_job(native, command, *TINY, *options, "-o", output, env=env)
    return process, int(wait_until(lambda: mark.exists() and mark.read_text()))


def run_in_mount_namespace(script, *args):
    """Runs a shell script where it may mount, unseen by other processes."""
    prefix = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("mount namespaces are not allowed here")
    command = [*prefix, "sh", "-c", script, "sh", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("command", ["run", "ab"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_parent_that_is_ended_leaves_no_worker_and_no_file(
    native, tmp_path, earlier, command, number
):
    process, worker = start_paused_job(native, tmp_path, earlier, command)
    process.send_signal(number)
    # The pipes end only when every process that holds them has.
    process.communicate(timeout=120)
    assert process.returncode == -number
    wait_until(lambda: has_exited(worker))
    assert is_untouched(earlier)


def test_a_killed_worker_costs_one_case(native, tmp_path):
    process, worker = start_paused_job(native, tmp_path, tmp_path / "r.json")
    os.kill(worker, signal.SIGKILL)
    _, messages = process.communicate(timeout=120)
    report = load_report(tmp_path / "r.json")
    (lost,) = report["not_measured"]
    assert (process.returncode, len(report["benchmarks"]), lost["status"]) == (1, 3, "crashed")
    assert f"{lost['name']}: crashed: the worker died of signal 9" in messages


def test_time_spent_suspended_is_no_hang(native, tmp_path):
    process, worker = start_paused_job(native, tmp_path, tmp_path / "r.json", "run", "--timeout", 3)
    process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.3)
    os.kill(worker, signal.SIGKILL)
    process.communicate(timeout=120)
    assert [row["status"] for row in load_report(tmp_path / "r.json")["not_measured"]] == [
        "crashed"
    ]


@pytest.mark.parametrize(
    ("path", "cause"), [("absent/r.json", "No such file"), (".", "Is a directory")]
)
def test_an_unwritable_output_is_found_before_measuring(native, tmp_path, path, cause):
    env = {"FAULT_WORKER_FILE": str(tmp_path / "n")}
    result = native.run(
        "run", *TINY, "--plugin", get_faulty_plugin(native), "-o", path, cwd=tmp_path, env=env
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot write {path}: {cause}" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_read_only_directory(native, earlier):
    script = 'mount --bind -o ro "$1" "$1" && shift && exec "$@"'
    result = run_in_mount_namespace(
        script, earlier.parent, native.executable, "run", *TINY, "-o", earlier
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert "Read-only file system" in result.stderr
    assert is_untouched(earlier)


@pytest.mark.parametrize(("pages", "measures"), [(1, False), (2, True)])
def test_a_full_disk(native, tmp_path, pages, measures):
    script = """mount -t tmpfs -o nr_blocks="$2" none "$1" && cd "$1" && shift 2 && echo old >r.json
        "$@"; echo "status $? left $(ls -A) with $(cat r.json)" """
    result = run_in_mount_namespace(
        script, tmp_path, pages, native.executable, "run", *TINY, *QUICK, "-o", "r.json"
    )
    assert "cannot write r.json: No space left on device" in result.stderr
    assert result.stdout.endswith("status 2 left r.json with old\n")
    assert ("6 of 6 cases verified" in result.stdout) == measures


def test_a_closed_pipe_does_not_cost_the_report(native, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    process = start_job(
        native, "run", *TINY, *QUICK, "-o", tmp_path / "r.json", stdout=writing, stderr=writing
    )
    assert process.wait() == 0
    assert len(load_report(tmp_path / "r.json")["benchmarks"]) == 6


def test_closed_descriptors(native, tmp_path):
    command = [native.executable, "run", *TINY, *QUICK, "-o", tmp_path / "r.json"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True)
    assert len(load_report(tmp_path / "r.json")["benchmarks"]) == 6


def test_a_table_that_cannot_be_written_is_an_error(native):
    with open("/dev/full", "w") as full:
        result = native.run(
            "list", "layers", capture_output=False, stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 2
    assert "No space left" in result.stderr


def test_two_runs_at_once_leave_two_reports_in_the_current_directory(native, tmp_path):
    runs = [start_job(native, "run", *TINY, *QUICK, cwd=tmp_path) for _ in range(2)]
    assert [(run.communicate() and run.returncode) for run in runs] == [0, 0]
    assert [len(load_report(path)["benchmarks"]) for path in tmp_path.iterdir()] == [6, 6]


def test_in_a_checkout_the_report_goes_to_results(native, tmp_path):
    for directory in ("results", "docs"):
        (tmp_path / directory).mkdir()
    (tmp_path / "results/report.schema.json").touch()
    assert native.run("run", *TINY, *QUICK, cwd=tmp_path / "docs").returncode == 0
    assert len(list(tmp_path.glob("results/run-*.json"))) == 1


def test_a_link_is_followed_and_the_mode_kept(native, tmp_path, earlier):
    earlier.chmod(0o640)
    (tmp_path / "report.json").symlink_to("out/r.json")
    run_job(native, tmp_path, "verify", *TINY)
    assert load_report(earlier)["benchmarks"]
    assert earlier.stat().st_mode & 0o777 == 0o640


def test_a_device_is_written_to_and_not_replaced(native, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = start_job(native, "verify", *TINY, "-o", tmp_path / "pipe")
    assert json.loads((tmp_path / "pipe").read_text())["benchmarks"]
    process.communicate()
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("command", ["run", "describe"])
def test_an_input_is_not_overwritten(native, tmp_path, command):
    path = tmp_path / "net.json"
    path.write_text(text := native.run("describe", *TINY).stdout)
    result = native.run(command, "--model", path, "-o", "net.json", cwd=tmp_path)
    assert (result.returncode, path.read_text()) == (2, text)


def test_a_rebuild_during_the_run_does_not_change_the_workers(native, tmp_path):
    program = shutil.copy(native.executable, tmp_path)
    command = [program, "run", *TINY, "--budget", "2", "--progress", "-o", tmp_path / "r.json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        process.stderr.read(1)
        os.unlink(program)
        process.communicate()
    assert load_report(tmp_path / "r.json")["not_measured"] == []


def test_a_plugin_that_is_rebuilt_during_the_run_is_not_mixed_in(native, tmp_path):
    plugin = shutil.copy(get_faulty_plugin(native), tmp_path / "plugin.so")
    other = shutil.copy(native.directory / "tests/bench/verify/injected_faults.so", tmp_path)
    options = ["--plugin", plugin, "--backend", "faulty", "--budget", 600, "--progress"]
    options += ["-o", tmp_path / "r.json"]
    process = start_job(native, "run", *TINY, *options)
    wait_until(lambda: b"measuring" in os.read(process.stderr.fileno(), 1 << 12))
    os.replace(other, plugin)
    _, messages = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "was rebuilt during the run" in messages


def test_a_single_allowed_core(native, tmp_path):
    core = max(os.sched_getaffinity(0))
    confined = {"preexec_fn": lambda: os.sched_setaffinity(0, {core})}
    for command in ("run", "ab"):
        report, _ = run_job(native, tmp_path, command, *TINY, *QUICK, **confined)
        assert report["context"]["cores"][0]["cpus"] == [core]
    result = native.run("run", *TINY, "--threads", "2", cwd=tmp_path, **confined)
    assert result.returncode == 2
    assert "2 threads" in result.stderr


@pytest.mark.parametrize("command", ["run", "verify", "ab"])
def test_a_run_without_a_result_leaves_the_earlier_report(native, earlier, command):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--filter", "^b$"]
    result = native.run(command, *TINY, *options, "-o", earlier, env={"FAULT": "decline"})
    assert result.returncode == 3
    assert f"left {earlier} unchanged" in result.stderr
    assert is_untouched(earlier)


@pytest.mark.parametrize(
    "files",
    [
        {"proc/meminfo": "MemTotal: 900000 kB\nMemAvailable: 60000 kB\nSwapFree: 5536 kB\n"},
        {"proc/self/cgroup": "0::/ci/job\n", "sys/fs/cgroup/ci/memory.max": "67108864\n"},
        {
            "proc/self/cgroup": "4:memory:/job\n",
            "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "67108864\n",
        },
    ],
)
def test_a_case_that_the_system_would_kill_is_refused_with_its_size(native, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    options = ["--conv", "in=1x1024x1024x64,out=64,name=large", "--backend", "reference"]
    env = {"CONVBENCH_SYSROOT": str(tmp_path)}
    report, _ = run_job(native, tmp_path, "verify", *TINY, *options, status=3, env=env)
    (row,) = report["not_measured"]
    assert (row["layer"], row["status"]) == ("large", "no_memory")
    assert re.search(r"needs about \d{9,} bytes, and 67108864 are available", row["reason"])


def test_a_memory_cap_costs_only_the_case_that_passes_it(native, tmp_path):
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (300 << 20,) * 2)}
    large = [
        "--conv",
        "in=1x1024x1024x64,out=64,name=large",
        "--dtype",
        "f32",
        "--backend",
        "native",
    ]
    report, result = run_job(native, tmp_path, "run", *TINY, *large, *QUICK, status=3, **capped)
    assert [row["layer"] for row in report["benchmarks"]] == ["a", "b"]
    assert re.search(r"conv/large/native/f32: no_memory: .*\d+ bytes", result.stderr)


def test_a_locale_with_a_decimal_comma(native, tmp_path):
    subprocess.run(
        ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True
    )
    env = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8", "FAULT": "comma"}
    report, result = run_job(
        native,
        tmp_path,
        "ab",
        *TINY,
        "--plugin",
        get_faulty_plugin(native),
        "--budget",
        "1.5",
        env=env,
    )
    assert len(report["benchmarks"]) == 6
    assert not re.search(r"\d,\d", result.stdout.partition("\nlayer")[2])
    verdict = native.run("compare", tmp_path / "report.json", "--threshold", "7.5", env=env)
    assert "7.5%" in verdict.stdout


def test_a_log_behind_dev_stdout_is_not_replaced(native, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as file:
        native.run("describe", *TINY, "-o", "/dev/stdout", capture_output=False, stdout=file)
    assert log.read_text() == "earlier\n" + native.run("describe", *TINY).stdout
