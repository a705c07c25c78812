"""Reading bundles: whole, damaged and foreign ones."""

import gzip
import io
import json
import os
import tarfile
import zipfile

import pytest

from convbench.bundle import archive
from convbench.errors import CommandError


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in (archive.EXECUTABLE, archive.LOADER, "NOTICES.txt"):
        (tmp_path / "b" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "b" / name).write_text(name * 1000)
    return archive.write_manifest(tmp_path / "b", {"suite": "trixie"})


@pytest.fixture
def packed(bundle, tmp_path):
    path = tmp_path / "my bündle.tar.gz"
    archive.pack(bundle, path)
    return path


def test_it_comes_back_as_it_was_packed(bundle, packed):
    plain = packed.with_suffix("")  # as Safari leaves a download
    plain.write_bytes(gzip.decompress(packed.read_bytes()))
    for form in (packed, plain, bundle.directory):
        again = archive.open_bundle(form)
        assert again.manifest == bundle.manifest
        assert again.executable.read_bytes() == bundle.executable.read_bytes()
        assert os.access(again.loader, os.X_OK)


def test_the_same_files_give_the_same_bytes(bundle, packed, tmp_path):
    os.utime(bundle.executable, (1, 1))
    archive.pack(bundle, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == packed.read_bytes()


def test_a_damaged_copy_in_the_cache_is_replaced(bundle, packed):
    archive.open_bundle(packed).executable.write_text("damaged")
    assert archive.open_bundle(packed).executable.read_bytes() == bundle.executable.read_bytes()


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_a_broken_download_is_refused(packed, share):
    content = packed.read_bytes()
    packed.write_bytes(content[: int(len(content) * share)])
    with pytest.raises(CommandError, match="cut short"):
        archive.open_bundle(packed)


def test_a_changed_file_is_named(bundle, packed):
    bundle.executable.write_text("other")
    archive.pack(bundle, packed)
    with pytest.raises(CommandError, match="bin/convbench is missing or has changed"):
        archive.open_bundle(packed)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [({"format_version": 2}, "newer convbench"), ([], "not a bundle"), ({"files": {}}, "not a")],
)
def test_a_foreign_manifest_is_refused(bundle, manifest, message):
    (bundle.directory / archive.MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(CommandError, match=message):
        archive.open_bundle(bundle.directory)


def test_a_workflow_artifact_needs_unzipping(packed, tmp_path):
    with zipfile.ZipFile(tmp_path / "artifact.zip", "w") as artifact:
        artifact.write(packed)
    with pytest.raises(CommandError, match="unzip"):
        archive.open_bundle(tmp_path / "artifact.zip")


def test_nothing_is_unpacked_outside_the_cache(packed, tmp_path):
    with tarfile.open(packed, "w") as tar:
        link = tarfile.TarInfo("top/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("top/link/stray", f"top/{tmp_path}/stray", "top/../../stray"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(CommandError, match="not a bundle"):
        archive.open_bundle(packed)
    assert not list(tmp_path.rglob("stray"))


def test_an_oversized_archive_is_refused_by_its_header(packed):
    entry = tarfile.TarInfo("top/huge")
    entry.size = 3 << 30
    packed.write_bytes(entry.tobuf() + bytes(1024))
    with pytest.raises(CommandError, match="more than 2 GiB"):
        archive.open_bundle(packed)
