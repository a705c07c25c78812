"""Runs the commands that the manual shows, and follows its links.

plugins.md, ci.md and install.md have tests of their own, which build what they describe.
"""

import os
import re
import shlex
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from arm import arm_bundle
from builds import ROOT
from convbench import commands
from scripts.importer.test_tflite import mobile_block

MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "kernels/README.md", *MANUAL_PAGES]
STORED = ROOT / "tests/scripts/compare/version-1"
SHORTENING_OPTIONS = {
    "run": ["--budget", "0.5"],
    "ab": ["--budget", "5"],
    "cycles": ["--filter", "b04.se"],
}


def get_page_name(page):
    return str(page.relative_to(ROOT))


def find_commands(page):
    blocks = "\n".join(re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S))
    lines = re.findall(r"^(?:\$ )?(?:build/)?convbench ([a-z].*)", blocks.replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def write_onnx(path, shape):
    weights = numpy_helper.from_array(np.ones((4, shape[1], *[3] * (len(shape) - 2)), "f4"), "w")
    source = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, shape)
    result = helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, None)
    node = helper.make_node("Conv", ["input", "w"], ["output"])
    onnx.save(
        helper.make_model(helper.make_graph([node], "g", [source], [result], [weights])), path
    )


@pytest.fixture
def work_directory(tmp_path):
    """A directory with the reader's files."""
    for name, source in {"paired": "paired", "base": "run", "new": "run"}.items():
        shutil.copy(STORED / f"{source}.json", tmp_path / f"{name}.json")
    write_onnx(tmp_path / "model.onnx", ["n", 3, 8, 8])
    write_onnx(tmp_path / "speech.onnx", [1, 80, "frames"])
    mobile_block()[0].save(tmp_path).rename(tmp_path / "detector.tflite")
    tensors = {"x": (1, 3, 32, 32), "w": (16, 3, 3, 3), "b": (16,), "y": (1, 16, 32, 32)}
    tensors["images"] = (2, 3, 8, 8)
    for name, shape in tensors.items():
        np.save(tmp_path / name, np.full(shape, name != "w", "f4"))
    return tmp_path


def adapt_command(arguments, work_directory):
    if arguments[0] == "device":
        # Without a phone, only the spelling; tests/scripts/device runs these on an emulated one.
        commands.load("device")[1].parse_args(arguments[1:])
        device_commands = ("run", "ab", "verify", "profile", "info")
        first = next(i for i, argument in enumerate(arguments) if argument in device_commands)
        return [*arguments[first:], "--help"]
    for argument in arguments:
        if argument.endswith(".tar.gz") and arguments[0] != "bundle":
            shutil.copy(arm_bundle(), work_directory / argument)
    if "--threads" in arguments and len(os.sched_getaffinity(0)) < 2:
        arguments = [
            *arguments[: arguments.index("--threads")],
            *arguments[arguments.index("--threads") + 2 :],
        ]
    return [
        "prime" if argument == "little" else argument for argument in arguments
    ] + SHORTENING_OPTIONS.get(arguments[0], [])


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if find_commands(page) and page.name not in ("plugins.md", "ci.md")],
    ids=get_page_name,
)
def test_the_commands_run(request, work_directory, page):
    for arguments in find_commands(page):
        build = request.getfixturevalue("peers" if "onednn" in " ".join(arguments) else "native")
        result = build.run(*adapt_command(arguments, work_directory), cwd=work_directory)
        # What `compare` concludes from a shortened measurement is not the point.
        allowed = (0, 1, 3) if arguments[0] == "compare" else (0,)
        assert result.returncode in allowed, (arguments, result.stderr)
        assert "Traceback" not in result.stderr


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL_PAGES if f"docs/{page.name}" not in readme] == []
