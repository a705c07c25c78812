import json
import re
import subprocess

import pytest

from jobs import TINY

C_COMMANDS = ["run", "verify", "ab", "list", "info", "describe", "help"]
SCRIPT_COMMANDS = ["compare", "report", "bundle", "device", "import", "cycles"]


@pytest.mark.parametrize(
    ("line", "fragments"),
    [
        ("rnu", ["'rnu'", "run", "compare"]),
        ("run --modle x", ["'--modle'", "--model", "--output"]),
        ("run --budge 1", ["'--budge'", "--budget"]),
        ("run --model mobilenet-v4", ["'mobilenet-v4'", "mobilenet-v3-large"]),
        ("run --backend xnpack", ["'xnpack'", "reference, xnnpack, native"]),
        ("run --dtype bf16", ["'bf16'", "f16, f32"]),
        ("run --filter 16", ["'16'", "stem.conv"]),
        ("run --filter large", ["'large'", "stem.conv"]),
        ("ab --resume absent.json", ["cannot resume from absent.json"]),
        ("run --kind dw", ["'dw'", "depthwise", "conv, all"]),
        ("run --cache hot", ["'hot'", "warm, cold, network"]),
        ("run --isa sse", ["'sse'", "choose from"]),
        ("run --kernel fast", ["'fast'", "list kernels"]),
        ("run --filter (", ["'('", "regular expression"]),
        ("run --filter b99", ["'b99'", "stem.conv, b01.depthwise"]),
        ("run --kind grouped", ["no case"]),
        ("run --threads 0", ["--threads", "from 1 to"]),
        ("run --threads 200", ["200"]),
        ("run --budget 1,5", ["--budget", "'1,5'"]),
        ("run --budget nan", ["--budget", "'nan'"]),
        ("run --seed -1", ["--seed", "'-1'"]),
        ("run --model", ["--model needs a value"]),
        ("run --backend , ", ["--backend needs a value"]),
        ("run --label --progress", ["--label needs a value"]),
        ("run --progress=1", ["takes no value"]),
        ("run --model mobilenet-v1 --conv in=1x4x4x4,out=4", ["--model", "--conv"]),
        ("run --resolution 64x", ["--resolution"]),
        ("run --plugin absent.so", ["absent.so", "No such file"]),
        ("run --weights w.npy", ["single convolution"]),
        ("run extra", ["'extra'"]),
        ("verify --budget 1", ["verify has no option '--budget'"]),
        ("ab one", ["two executables"]),
        ("ab ./absent ./absent", ["./absent", "No such file"]),
        ("ab /bin/true /bin/true", ["/bin/true", "exited with status 0"]),
        ("ab --base-backend xnnpack", ["--new-backend"]),
        ("ab --threshold 0", ["--threshold"]),
        ("ab --kernel fastest", ["--kernel fastest", "run"]),
        ("list", ["models, layers, backends, kernels, counters"]),
        ("list layers --filter zz", ["'zz'"]),
        ("help rnu", ["'rnu'"]),
    ],
)
def test_bad_usage_gets_one_line_and_leaves_nothing(sanitized, tmp_path, line, fragments):
    result = sanitized.run(*line.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), (
        result.stderr
    )
    assert all(fragment in result.stderr for fragment in fragments), result.stderr
    assert not list(tmp_path.iterdir())


def test_the_users_text_cannot_break_the_line(native):
    result = native.run("run", "--backend", "a\nb\x1b[2J")
    assert result.stderr.count("\n") == 1
    assert "\x1b" not in result.stderr


def test_lists_are_taken_as_people_type_them(native):
    result = native.run("verify", *TINY, "--backend=native, xnnpack,", "--backend", "native", "-o-")
    backends = [row["backend"] for row in json.loads(result.stdout)["benchmarks"]]
    assert backends == ["native", "xnnpack"] * 2


def test_names_are_accepted_in_any_letter_case(native):
    options = ["--backend", "XNNPACK,xnnpack", "--dtype", "FP32,f32", "--kind", "Dense"]
    result = native.run("verify", "--conv", "in=1x8x8x4,out=4,K=3,pad=SAME,name=a", *options, "-o-")
    assert [row["name"] for row in json.loads(result.stdout)["benchmarks"]] == [
        "conv/a/xnnpack/f32"
    ]


def test_version(native):
    assert re.fullmatch(r"convbench \d+\.\d+\.\d+ \(\S+\)\n", native.run("--version").stdout)


def test_without_a_command_the_overview_is_an_error(native):
    result = native.run()
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == native.run("--help").stdout


@pytest.mark.parametrize("command", C_COMMANDS + SCRIPT_COMMANDS)
def test_each_command_has_help_with_an_example(native, command):
    assert f"\n  {command} " in native.run("--help").stdout
    assert f"example: convbench {command} " in native.run(command, "--help").stdout
    lines = native.run("help", command).stdout.splitlines()
    assert max(map(len, lines)) <= 100


def test_help_lists_every_kind(native):
    listed = re.search(
        r"--kind .*?Choices:(.*?)^  -", native.run("help", "run").stdout, re.M | re.S
    )
    assert {"dense", "softmax", "transpose", "network"} <= set(listed[1].split())


def test_the_man_page_has_every_option_and_no_warnings(native):
    source = native.run("help", "--man").stdout
    command = ["groff", "-k", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=500n"]
    page = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    for name in C_COMMANDS + SCRIPT_COMMANDS:
        for option in re.findall(r"^  (?:-\w, )?(--\S+)", native.run("help", name).stdout, re.M):
            assert option in page.stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("co", ["compare"]),
        ("run --ca", ["--cache"]),
        ("run --cache c", ["cold"]),
        ("list l", ["layers"]),
        ("compare --ma", ["--markdown"]),
    ],
)
def test_bash_completes(native, typed, offered):
    driver = f"""{native.run("help", "--bash").stdout}
        COMP_WORDS=(convbench {typed}); COMP_CWORD={len(typed.split())}
        _convbench; echo "${{COMPREPLY[@]}}" """
    result = subprocess.run(["bash", "-c", driver], capture_output=True, text=True, check=True)
    assert result.stdout.split() == offered


def test_fish_completes(native):
    driver = native.run("help", "--fish").stdout + "complete -C 'convbench run --cache c'"
    result = subprocess.run(["fish", "-Nc", driver], capture_output=True, text=True, check=True)
    assert result.stdout.split()[0] == "cold"


def test_zsh_completions_parse(native):
    source = native.run("help", "--zsh").stdout
    assert "'*--cache[" in source
    subprocess.run(["zsh", "-n"], input=source, text=True, check=True)
