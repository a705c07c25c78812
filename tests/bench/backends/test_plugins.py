import json
import os
import platform
import re
import shutil
import subprocess

import pytest

from builds import ROOT

EXAMPLE = ROOT / "examples/pointwise.c"
PAGE = ROOT / "docs/plugins.md"
LAYER = ("--conv", "in=1x6x6x8,out=8")


@pytest.fixture
def plugin(tmp_path):
    """Builds the example, with pieces of its text replaced."""

    def build(*replacements, name="plugin.so", compiler="cc", flags=("-shared",)):
        text = EXAMPLE.read_text()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        command = [compiler, "-fPIC", f"-I{ROOT}/include", "-xc", "-", "-xnone", *flags]
        subprocess.run([*command, "-o", tmp_path / name], input=text, text=True, check=True)
        return tmp_path / name

    return build


def get_refusal(native, path):
    result = native.run("verify", "--plugin", path, *LAYER)
    assert result.returncode == 2
    assert str(path) in result.stderr
    return result.stderr


def find_code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)


def test_the_page_leads_from_an_empty_file_to_a_comparison(native, tmp_path):
    source = "\n".join(find_code_blocks("c"))
    assert source == EXAMPLE.read_text()
    (tmp_path / "pointwise.c").write_text(source)
    env = {
        **os.environ,
        "PATH": f"{native.directory}:{os.environ['PATH']}",
        "CONVBENCH_INCLUDE": str(ROOT / "include"),
    }
    *steps, gate = "".join(find_code_blocks("sh")).splitlines()
    for step in steps:
        subprocess.run(step, shell=True, cwd=tmp_path, env=env, check=True)
    result = subprocess.run(
        gate, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode in (0, 1, 3), result.stderr
    report = json.loads((tmp_path / "paired.json").read_text())
    assert {"b04.expand", "b04.project"} <= {
        row["name"].split("/")[1] for row in report["benchmarks"]
    }
    assert "1x1 convolutions only" in json.dumps(report["not_measured"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("CB_INTERFACE_VERSION", "1", "version 1, but this convbench has version 2; rebuild"),
        ("sizeof(struct cb_backend)", "0", ".size is 0"),
        ("convbench_backend", "other", "does not export"),
        ('"mine"', '"native"', "already is a backend named 'native'"),
        ('"mine"', '"a/b"', ".name must be"),
        ('"mine"', "NULL", ".name must be"),
        (".run = run,", ".run = run, .role = 3,", ".role is 3"),
        (".run = run,", ".run = run, .role = -1,", ".role is -1"),
        (".run = run,", "", "no .run function"),
        ("malloc(", "((void *(*)(size_t))elsewhere)(", "undefined symbol: elsewhere"),
    ],
)
def test_a_faulty_interface_is_refused_with_the_reason(native, plugin, old, new, message):
    declaration = ("#include <stdlib.h>", "#include <stdlib.h>\nextern char elsewhere[];")
    assert message in get_refusal(native, plugin(declaration, (old, new)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a foreign compiler")
def test_another_architecture_is_refused(native, plugin):
    path = plugin(compiler="aarch64-linux-gnu-gcc")
    assert "built for AArch64, but this convbench runs on x86-64" in get_refusal(native, path)


@pytest.mark.parametrize(
    ("soname", "libc"), [("libc.so", "Android's libc"), ("libc.musl-x86_64.so.1", "musl")]
)
def test_another_libc_is_refused(native, plugin, soname, libc):
    fake_libc = plugin(name="fake-libc.so", flags=["-shared", f"-Wl,-soname,{soname}"])
    path = plugin(flags=["-shared", "-nostdlib", "-Wl,--no-as-needed", fake_libc, "-lgcc"])
    assert f"built for {libc}" in get_refusal(native, path)


def test_a_newer_glibc_is_refused(native, plugin):
    path = plugin()
    path.write_bytes(path.read_bytes().replace(b"GLIBC_2.", b"GLIBC_9."))
    assert "built for a newer glibc" in get_refusal(native, path)


def test_files_that_are_no_library_are_refused(native, plugin, tmp_path):
    assert "No such file" in get_refusal(native, tmp_path / "absent.so")
    assert "not an ELF shared library" in get_refusal(native, EXAMPLE)
    assert "not an ELF shared library" in get_refusal(native, tmp_path)
    assert "link it with -shared" in get_refusal(native, plugin(flags=["-c"]))
    whole = plugin().read_bytes()
    for length in (100, 5000):
        (tmp_path / "cut.so").write_bytes(whole[:length])
        assert "cut short" in get_refusal(native, tmp_path / "cut.so")


def test_an_older_plugin_loads_without_the_fields_that_it_lacks(native, plugin):
    path = plugin(
        ("sizeof(struct cb_backend)", "offsetof(struct cb_backend, library_version)"),
        (".run = run,", ".run = run, .library_version = (void *)1, .park = (void *)1,"),
        name="ä b.so",
    )
    twice = ["--plugin", path.name] * 2
    result = native.run("verify", *twice, "--backend", "mine", *LAYER, cwd=path.parent)
    assert result.returncode == 0, result.stderr


def test_a_plugin_finds_the_functions_of_the_pool(native, plugin):
    path = plugin(
        ("#include <stdlib.h>", "#include <stdlib.h>\n#include <pthreadpool.h>"),
        ("target->threads != 1", "pthreadpool_get_threads_count(target->pool) != 1"),
    )
    result = native.run("verify", "--plugin", path, "--backend", "mine", *LAYER)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def code_id(native):
    def show(*paths):
        result = native.run(*paths, program="tests/bench/backends/show_code_id")
        assert re.fullmatch(r"[0-9a-f]{16}\n", result.stdout)
        return result.stdout

    return show


def test_a_large_library_without_a_build_id_counts_by_its_file(code_id, plugin):
    path = plugin(flags=["-shared", "-Wl,--build-id=none"])
    small = code_id(path)
    os.utime(path, (0, 0))
    assert code_id(path) == small
    os.truncate(path, 5 << 20)
    large = code_id(path)
    assert code_id(path) == large != small
    os.utime(path, (0, 0))
    assert code_id(path) != large


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_the_code_id_follows_the_plugins_code_but_not_its_path(code_id, plugin, tmp_path, build_id):
    flags = ["-shared", f"-Wl,--build-id={build_id}"]
    original = plugin(flags=flags)
    changed = plugin(("sums[o] +=", "sums[o] -="), name="changed.so", flags=flags)
    assert code_id(original) == code_id(shutil.copy(original, tmp_path / "copy.so"))
    assert len({code_id(), code_id(original), code_id(changed)}) == 3


# Writes a breakpoint instruction as a debugger does, at an offset that depends on the process.
SET_BREAKPOINT = """
#include <fcntl.h>
#include <unistd.h>
__asm__(".pushsection .text; unused_code: .fill 65536, 1, 0; .popsection");
extern __attribute__((visibility("hidden"))) char unused_code[];
__attribute__((constructor)) static void set_breakpoint(void)
{
    int memory = open("/proc/self/mem", O_WRONLY);
    if (pwrite(memory, "\\xcc", 1, (off_t)(unused_code + getpid() % 65536)) != 1)
        abort();
}
"""
NO_BUILD_ID = ("-shared", "-Wl,--build-id=none")
RUN_PLUGIN = ("--backend", "mine", *LAYER, "--budget", "0.5", "-o", "-")


def test_breakpoints_in_a_plugin_without_a_build_id_are_no_rebuild(native, plugin, code_id):
    include = "#include <stdlib.h>"
    path = plugin((include, include + SET_BREAKPOINT), flags=NO_BUILD_ID)
    assert code_id(path) == code_id(path)
    result = native.run("run", "--plugin", path, *RUN_PLUGIN)
    assert result.returncode == 0, result.stderr
    assert len(json.loads(result.stdout)["benchmarks"]) == 1


def test_a_plugin_without_a_build_id_that_is_rebuilt_during_the_run_is_detected(
    native, plugin, tmp_path
):
    rebuilt = plugin(("1x1 convolutions", "1X1 convolutions"), name="new.so", flags=NO_BUILD_ID)
    replace = f'rename("{rebuilt}", "{tmp_path / "plugin.so"}")'
    path = plugin(("malloc(", f"malloc(0 * {replace} + "), flags=NO_BUILD_ID)
    result = native.run("run", "--plugin", path, *RUN_PLUGIN)
    assert result.returncode != 0
    assert "rebuilt during the run" in result.stdout + result.stderr
