"""Each way to install gives a convbench that works elsewhere, with the source gone."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from reporting import case, run_report, save
from repositories import copy_of_the_source

SMALL = ["--conv", "in=1x14x14x16,out=16", "--backend", "native", "--budget", "0.5"]


def call(*command, statuses=(0,), **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode in statuses, result.stdout + result.stderr
    return result


def environment_at(prefix):
    """It borrows the tests' libraries, which spares a download of each."""
    call(sys.executable, "-m", "venv", "--without-pip", prefix)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return [prefix / "bin/python", "-m", "pip"]


def with_meson(source, prefix, *options, **settings):
    call("meson", "setup", source / "build", source, "--prefix", prefix, *options, **settings)
    call("meson", "install", "-C", source / "build", **settings)


def from_a_wheel(source, prefix, *options, **settings):
    arguments = [f"--config-settings=setup-args={option}" for option in options]
    builder = source / "builder"  # goes with the source, so nothing may point into it
    call(
        *environment_at(builder),
        "wheel",
        "--no-deps",
        "-w",
        builder,
        source,
        *arguments,
        **settings,
    )
    call(*environment_at(prefix), "install", "--no-deps", *builder.glob("*.whl"))


def from_a_git_url(source, prefix, *options, **settings):
    arguments = [f"--config-settings=setup-args={option}" for option in options]
    call(
        *environment_at(prefix),
        "install",
        "--no-deps",
        f"git+{source.as_uri()}",
        *arguments,
        **settings,
    )


def install(method, tmp_path, *options, **settings):
    source, prefix, elsewhere = tmp_path / "source", tmp_path / "my prefix", tmp_path / "elsewhere"
    method(copy_of_the_source(source), prefix, *options, **settings)
    shutil.rmtree(source)
    elsewhere.mkdir()
    (elsewhere / "json.py").write_text("raise SystemExit('a stray file stood in for a module')")
    env = os.environ | {"CONVBENCH_VENV": sys.prefix, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    env.pop("CONVBENCH_RESULTS", None)

    def convbench(*args, statuses=(0,)):
        return call(prefix / "bin/convbench", *args, statuses=statuses, cwd=elsewhere, env=env)

    return convbench, prefix, elsewhere


@pytest.mark.parametrize("method", [with_meson, from_a_wheel])
def test_an_install_runs_without_its_source(method, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_BASEDIR", str(tmp_path))  # reuses the objects of the other builds
    convbench, prefix, elsewhere = install(method, tmp_path, "-Donednn=system")
    convbench("run", *SMALL)
    (report,) = elsewhere.glob("*.json")
    assert "1 case" in convbench("compare", report, report, statuses=(0, 3)).stdout
    convbench("ab", prefix / "bin/convbench", prefix / "bin/convbench", *SMALL, "-o", "paired.json")
    assert "same code" in convbench("compare", "paired.json", statuses=(0, 1, 3)).stdout
    convbench("report", "paired.json", "-o", "page.html")
    assert "Change per layer" in (elsewhere / "page.html").read_text()
    for command in ("bundle", "device", "import", "cycles"):
        assert f"convbench {command}" in convbench(command, "--help").stdout

    for file in (
        "man/man1/convbench.1",
        "bash-completion/completions/convbench",
        "zsh/site-functions/_convbench",
        "fish/vendor_completions.d/convbench.fish",
    ):
        text = (prefix / "share" / file).read_text()
        assert "backend" in text and "markdown" in text, file
    assert (prefix / "share/doc/convbench/LICENSE").is_file()
    assert any(prefix.glob("include/**/convbench.h"))

    layer = ("--conv", "in=1x14x14x16,out=16", "--dtype", "f32", "-o", "-")
    verified = json.loads(convbench("verify", "--backend", "onednn", *layer).stdout)
    assert [row["backend"] for row in verified["benchmarks"]] == ["onednn"]
    sides = ("--backend", "xnnpack", "--base-xnnpack", "/usr", "--new-xnnpack", "/usr")
    paired = convbench("ab", *sides, *layer, "--budget", "0.5")
    assert "compiling the adapter for /usr" in paired.stderr
    assert len(json.loads(paired.stdout)["benchmarks"]) == 1


@pytest.mark.parametrize("method", [with_meson, from_a_wheel, from_a_git_url])
def test_the_scripts_install_alone_without_a_compiler(method, tmp_path):
    no_compiler = os.environ | {"CC": "false", "CXX": "false"}
    convbench, _, elsewhere = install(method, tmp_path, "-Dprogram=disabled", env=no_compiler)
    reports = save(elsewhere, run_report(case("a", 100)), run_report(case("a", 200)))
    assert "Regression" in convbench("compare", *reports, statuses=(1,)).stdout
    convbench("report", *reports, "-o", "page.html")
    assert "History of 2 reports" in (elsewhere / "page.html").read_text()
    assert "--bundle" in convbench("device", "--help").stdout
    assert "scripts only" in convbench("--version").stdout
    assert "needs the compiled convbench" in convbench("run", statuses=(2,)).stderr
