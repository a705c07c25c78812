"""What `gate` passes to `device`, `cycles` and `bundle`."""

import json
from pathlib import Path

import pytest

from convbench.errors import CommandError
from convbench.gate import judges, products
from reporting import case, make_pair, make_paired_report, run_report

BUILD = ("HEAD^", "HEAD", "--build", "cp time mine.so")


@pytest.fixture
def commands(workspace, monkeypatch):
    """The arguments of each script command, from its name on."""
    calls = []

    def run_fake_command(command, **_):
        calls.append(arguments := command[3:])
        output = Path(arguments[-1].removeprefix("--output="))
        if arguments[0] == "cycles":
            time = float(Path(arguments[-3].removeprefix("--plugin=")).read_text())
            output.write_text(json.dumps(run_report(case("a", [time]), figures="modelled")))
        else:
            output.write_text(json.dumps(make_paired_report(make_pair("a", 0))))
        return 0

    def refuse_to_model(args):
        raise CommandError("no emulator")

    for module in (judges, products):
        monkeypatch.setattr(module, "run_process", run_fake_command)
    monkeypatch.setattr(judges, "model_case", refuse_to_model)
    for time in ("100", "102"):
        workspace.commit_files({"time": time})
    return calls


@pytest.mark.parametrize(("threshold", "status"), [("1.5", 1), ("3", 0)])
def test_cycles_models_each_side(workspace, commands, threshold, status):
    options = "--plugin", "mine.so", "--core", "a55", "--", "--threshold", threshold, "--kind=dense"
    assert workspace.run_script("gate", *BUILD, *options).returncode == status
    assert [each[:5] for each in commands] == [["cycles", "--kind", "dense", "--core", "a55"]] * 2
    assert workspace.read_json("build-ci/verdicts.json")["mode"] == "modelled"


def test_a_device_gets_both_plugins_and_its_own_options(workspace, commands):
    options = ["-s", "phone", "--fixed-performance", "--bundle", "ready.tar.gz"]
    result = workspace.run_script("gate", *BUILD, "--plugin=mine.so", "--device", "--", *options)
    ((*names, base, new),) = (each[:4] for each in commands)
    assert (result.returncode, names, commands[0][4:-2]) == (0, ["device", "ab"], options)
    assert Path(base.removeprefix("--base-plugin=")).read_text() == "100"
    assert Path(new.removeprefix("--new-plugin=")).read_text() == "102"


def test_a_device_gets_a_bundle_of_each_xnnpack(workspace, commands):
    options = "--xnnpack=.", "--device", "--", "--source", "checkout", "--kind", "dense"
    assert workspace.run_script("gate", *BUILD, *options).returncode == 0
    tree = workspace.directory / "build-ci/new/source"
    expected = ["bundle", "--source", "checkout", f"--xnnpack={tree}"]
    assert [each[:-1] for each in commands[:2]] == [expected] * 2
    _, _, base, new, *forwarded = commands[2][:-2]
    assert (base != new, Path(base).name, forwarded) == (True, "bundle.tar.gz", ["--kind", "dense"])
