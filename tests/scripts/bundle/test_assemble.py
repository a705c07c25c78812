"""Making a bundle: what goes into it, and what is refused."""

import json
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

from arm import SCRIPTS, arm_bundle
from builds import ROOT
from convbench.bundle.archive import open_bundle
from convbench.bundle.linking import needed_libraries
from convbench.bundle.notices import write_notices
from convbench.cross.sysroot import TRIPLET, sysroot
from convbench.errors import CommandError


def test_it_runs_on_its_own_libraries_alone():
    bundle = open_bundle(arm_bundle())
    loader, *rest = bundle.command()
    listing = subprocess.check_output(["qemu-aarch64", loader, "--list", *rest], text=True)
    loaded = re.findall(r"=> (\S+)", listing)
    assert any("XNNPACK" in path for path in loaded)
    assert all(path.startswith(str(bundle.libraries)) for path in loaded)
    info = subprocess.check_output(["qemu-aarch64", *bundle.command(), "list", "backends"])
    assert b"xnnpack" in info


def test_it_holds_plain_files_only():
    with tarfile.open(arm_bundle()) as archive:
        assert all(entry.isfile() for entry in archive)


def test_every_library_has_its_notice_and_licence():
    bundle = open_bundle(arm_bundle())
    notices = (bundle.directory / "NOTICES.txt").read_text()
    for library in bundle.libraries.iterdir():
        assert library.name in notices
    for name in (*re.findall(r"licenses/\S+\.txt", notices), "licenses/LGPL-2.1", "LICENSE"):
        assert (bundle.directory / name).stat().st_size > 500
    manifest = json.loads((bundle.directory / "bundle.json").read_text())
    assert f"glibc={manifest['packages']['glibc']}" in notices


def link(output, *options):
    command = [f"{TRIPLET}-gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-xnone", "-o", output]
    output.parent.mkdir(exist_ok=True)
    subprocess.run([*command, "-Wl,--no-as-needed", *options], check=True)
    return output


def test_the_users_library_comes_before_debians_and_brings_its_licence(tmp_path):
    root = sysroot("trixie")
    system = root / "usr/lib" / TRIPLET
    own = link(
        tmp_path / "own/libcpuinfo.so.0", "-Wl,-soname,libcpuinfo.so.0", system / "libc.so.6"
    )
    (tmp_path / "own/LICENSE").write_text("the user's terms")
    program = link(tmp_path / "program", own, "-Wl,-rpath,$ORIGIN/own")
    libraries = needed_libraries([program], [system], [])
    assert libraries["libcpuinfo.so.0"] == own
    assert set(libraries) == {"libcpuinfo.so.0", "libc.so.6", "ld-linux-aarch64.so.1"}
    assert list(write_notices(tmp_path, libraries, root, "trixie", [own.parent], {})) == ["glibc"]
    assert (tmp_path / "licenses/own-1.txt").read_text() == "the user's terms"


def test_a_shared_xnnpack_of_the_users_is_the_one_in_the_bundle(tmp_path):
    root = sysroot("trixie")
    prefix = ROOT / "build-own-xnnpack"  # a lasting name, since it names the build directory
    for directory in ("lib", "include"):
        (prefix / directory).mkdir(parents=True, exist_ok=True)
    shutil.copy2(root / "usr/include/xnnpack.h", prefix / "include")
    debians = (root / "usr/lib" / TRIPLET / "libXNNPACK.so").resolve()
    content = debians.read_bytes() + b"the user's own"
    for name in ("libXNNPACK.so", debians.name):
        (prefix / "lib" / name).write_bytes(content)
    subprocess.run([*SCRIPTS, "bundle", "--xnnpack", prefix, "-o", tmp_path / "b"], check=True)
    assert (open_bundle(tmp_path / "b").libraries / debians.name).read_bytes() == content


def test_what_a_phone_could_not_load_is_refused(tmp_path):
    with pytest.raises(CommandError, match="16 KB pages"):
        needed_libraries([link(tmp_path / "small", "-Wl,-z,max-page-size=4096")], [], [])
    with pytest.raises(CommandError, match=r"needs libgone\.so"):
        needed_libraries([link(tmp_path / "whole")], [], ["libgone.so"])


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["bundle", "-o", "b.tar.gz"], "give --source DIR"),
        (["bundle", "-o", "b.tar.gz", "--source", "."], "not a checkout"),
        (["bundle", "-o", "b.tar.gz", "--source", ROOT, "--xnnpack", "gone"], "gone is not a"),
    ],
)
def test_outside_a_checkout_it_needs_the_source(tmp_path, args, words):
    installed = shutil.copytree(SCRIPTS[1].parent, tmp_path / "convbench")
    command = [sys.executable, installed / "__main__.py", *args]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert words in result.stderr
    assert not (tmp_path / "b.tar.gz").exists()
