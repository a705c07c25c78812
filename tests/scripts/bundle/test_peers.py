"""The optional peers of a bundle."""

import argparse
import subprocess

import pytest

from arm import arm_bundle, arm_peers_bundle
from convbench.arguments import Argument
from convbench.bundle import peers
from convbench.bundle.archive import open_bundle
from convbench.errors import CommandError


def get_prefixes(**options):
    return peers.get_peer_prefixes(argparse.Namespace(**dict.fromkeys(peers.PEERS) | options))


def test_a_backend_to_run_adds_its_peer(monkeypatch, tmp_path):
    for name in peers.PEERS:
        monkeypatch.setitem(peers.PEERS, name, ("", lambda: "fetched"))
    assert get_prefixes(arguments=["--label", "kleidiai"]) == {}
    assert get_prefixes(arguments=["--new-backend=kleidiai"]) == {"kleidiai": "fetched"}
    forwarded = [Argument("--backend", "native,onnxruntime,kleidiai")]
    expected = {"onnxruntime": "fetched", "kleidiai": tmp_path}
    assert get_prefixes(forwarded=forwarded, kleidiai=str(tmp_path)) == expected


def test_a_missing_prefix_is_named(tmp_path):
    with pytest.raises(CommandError, match="absent is neither 'default' nor a directory"):
        get_prefixes(onnxruntime=str(tmp_path / "absent"))


def test_the_peers_come_with_their_licences():
    directory = arm_peers_bundle().directory
    notices = (directory / "NOTICES.txt").read_text()
    assert "libonnxruntime.so.1" in notices
    assert "licenses/kleidiai-1.txt" in notices
    assert "MIT License" in (directory / "licenses/onnxruntime-1.txt").read_text()


def test_a_bundle_without_a_peer_names_the_option():
    command = [
        "qemu-aarch64",
        *open_bundle(arm_bundle()).command(),
        "verify",
        "--backend",
        "kleidiai",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "--kleidiai default" in result.stderr
