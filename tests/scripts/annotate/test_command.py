"""`convbench annotate`, sampled on this machine and modelled."""

import json
import platform
import subprocess

import pytest

from arm import SCRIPTS, arm_bundle
from convbench.annotate import has_hot_loop_changed
from jobs import TINY, write_script
from plugins import compile_plugin

SOURCE = "tests/scripts/annotate/injected_faults.c"
HOST_FLAGS = ("-O2", "-mavx2", "-mfma") if platform.machine() == "x86_64" else ("-O2",)
LAYER = ("--conv", "in=1x4x8x64,out=256", "--dtype", "f32")
KERNELS = [
    ("healthy", None),
    ("memory-accumulator", "spilled accumulator"),
    ("one-accumulator", "single dependency chain"),
    ("unpadded-rows", "a stride of 16384 bytes thrashes L1"),
    ("unpacked-weights", "a stride of 16384 bytes thrashes L1"),
]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return compile_plugin(SOURCE, tmp_path_factory.mktemp("host") / "faults.so", *HOST_FLAGS)


@pytest.fixture(scope="module")
def arm_plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("arm") / "faults.so"
    return compile_plugin(SOURCE, path, "-O2", compiler="aarch64-linux-gnu-gcc")


def run_sampled(build, directory, *args):
    """Returns the JSON and the text."""
    result = build.run("annotate", *args, "--budget", "0.1", "--json", directory / "out.json")
    assert result.returncode == 0, result.stderr
    return json.loads((directory / "out.json").read_text()), result.stdout


def run_modelled(*args):
    command = [*SCRIPTS, "annotate", "--core", "neoverse-n1", "--bundle", arm_bundle(), *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assert_only_finding(annotation, expected):
    """Outer loops of a short layer may have findings of their own, so this checks inner ones."""
    loops = [loop for loop in annotation["loops"] if loop["function"].startswith("multiply")]
    (loop,) = [loop for loop in loops if loop["innermost"]]
    messages = [finding["message"] for finding in loop["findings"]]
    assert [expected in message for message in messages] == ([True] if expected else []), messages
    return loop


@pytest.mark.parametrize(("kernel", "expected"), KERNELS)
def test_sampling_names_the_injected_fault_and_no_other(native, tmp_path, plugin, kernel, expected):
    annotation, text = run_sampled(native, tmp_path, *LAYER, "--plugin", plugin, "--kernel", kernel)
    loop = assert_only_finding(annotation, expected)
    assert (expected or "no fault found") in text
    assert all(line["text"] in text for line in loop["instructions"])


@pytest.mark.parametrize(("kernel", "expected"), KERNELS)
def test_model_names_the_injected_fault_and_no_other(arm_plugin, kernel, expected):
    result = run_modelled(*LAYER, "--plugin", arm_plugin, "--kernel", kernel, "--json", "-")
    assert result.returncode == 0, result.stderr
    loop = assert_only_finding(json.loads(result.stdout), expected)
    assert loop["cycles"] >= loop["floor_cycles"] > 0
    assert loop["mix"]["multiply-add"] == (1 if kernel == "one-accumulator" else 8)
    if kernel.endswith("accumulator"):
        assert loop["bounds"]["dependency"] == pytest.approx(max(loop["bounds"].values()))


def test_stripped_library_is_named_by_its_function_offset(native, tmp_path):
    plugin = compile_plugin(SOURCE, tmp_path / "faults.so", *HOST_FLAGS, "-DDEFAULT_KERNEL=1")
    symbols = subprocess.check_output(["nm", plugin], text=True).splitlines()
    (offset,) = (int(line.split()[0], 16) for line in symbols if "multiply_through" in line)
    subprocess.run(["strip", plugin], check=True)
    loop = run_sampled(native, tmp_path, *LAYER, "--plugin", plugin)[0]["loops"][0]
    assert loop["function"] == f"faults.so+{offset:#x}"
    assert [finding["kind"] for finding in loop["findings"]] == ["spill"]


def test_generated_code_is_disassembled(peers, tmp_path):
    options = ("--conv", "in=1x14x14x64,out=64", "--dtype", "f32", "--backend", "onednn")
    loop = run_sampled(peers, tmp_path, *options)[0]["loops"][0]
    assert (loop["function"], loop["innermost"]) == ("generated code", True)
    assert loop["mix"]["multiply-add"] > 8


def test_two_plugins_show_the_added_spill(native, tmp_path, plugin):
    new = compile_plugin(SOURCE, tmp_path / "new.so", *HOST_FLAGS, "-DDEFAULT_KERNEL=1")
    sides = ("--base-plugin", plugin, "--new-plugin", new)
    comparison, text = run_sampled(native, tmp_path, *LAYER, *sides)
    assert comparison["code_changed"]
    assert any(line[0] == "+" and "sp" in line for line in comparison["changes"][0]["diff"])
    assert "store 0 -> 1" in text


def test_model_compares_two_kernels(arm_plugin):
    sides = ("--base-kernel", "healthy", "--new-kernel", "memory-accumulator")
    text = run_modelled(*LAYER, "--plugin", arm_plugin, *sides).stdout
    assert "the code of the hot loops changed" in text
    assert "cycles an iteration" in " ".join(text.partition("Changes")[2].split())


def test_moved_code_behind_a_wrapper_is_no_change(native, tmp_path, plugin, monkeypatch):
    monkeypatch.setenv("CONVBENCH_EXECUTABLE", str(native.executable))
    moved = compile_plugin(SOURCE, tmp_path / "moved.so", *HOST_FLAGS, "-falign-functions=4096")
    wrapper = write_script(tmp_path / "wrapper", f'"{native.executable}" "$@"; exit')
    options = (native.executable, wrapper, *LAYER, "--base-plugin", plugin, "--new-plugin", moved)
    assert not has_hot_loop_changed(list(map(str, options)))


def test_crash_while_sampling_names_the_function(native, tmp_path):
    source = tmp_path / "late.c"
    source.write_text(
        "#include <time.h>\n#include <convbench.h>\n"
        "#define for if (time(0) > start + 1) __builtin_trap(); else for\n"
        "static long start; __attribute__((constructor)) static void init(void) "
        "{ start = time(0); }\n"
        '#include "../examples/pointwise.c"\n'
    )
    plugin = compile_plugin(source, tmp_path / "late.so")
    options = ("--conv", "in=1x2x2x8,out=8", "--plugin", plugin, "--budget", "60")
    result = native.run("annotate", *options)
    assert result.returncode == 1
    assert "crashed: the worker died of signal" in result.stderr
    assert "(late.so)" in result.stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (TINY, 2, "narrow it with --filter '^a$' or '^b$'"),
        (("--modle", "x"), 2, "annotate has no option '--modle'"),
        (("--bundle", "b.tar.gz"), 2, "needs --core"),
        (("--budget", "nan"), 2, "--budget takes seconds"),
        (("--cache", "cold"), 2, "only --cache warm"),
        (("--core", "pentium"), 2, "pentium"),
    ],
)
def test_bad_usage_names_the_cause(native, options, status, message):
    result = native.run("annotate", *options)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_model_refuses_several_cases():
    result = run_modelled(*TINY)
    assert result.returncode == 2
    assert "narrow it with --filter" in result.stderr


@pytest.mark.skipif(
    platform.machine() != "x86_64" or platform.freedesktop_os_release().get("VERSION_ID") != "12",
    reason="needs Debian 12's XNNPACK for x86",
)
def test_finds_the_spill_in_the_igemm_of_debians_xnnpack(native, tmp_path):
    options = ("--conv", "in=1x10x10x64,out=32,k=3", "--dtype", "f32", "--isa", "avx2")
    loop = run_sampled(native, tmp_path, *options, "--backend", "xnnpack")[0]["loops"][0]
    assert loop["mix"]["multiply-add"] == 10  # a tile of 5x16
    assert loop["findings"][0]["message"].startswith("spilled accumulator")
