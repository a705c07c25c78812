"""The choice of qemu."""

import os

from convbench.cycles.host_tools import get_qemu_command


def test_a_qemu_without_plugins_is_replaced_by_debian_12s(trace_assembly, tmp_path, monkeypatch):
    static_qemu = tmp_path / "qemu-aarch64"
    static_qemu.write_text('#!/bin/sh\necho "qemu-aarch64 version 10.0.6 (Debian 1:10.0.6)"\n')
    static_qemu.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "bookworm" in get_qemu_command()[-1]
    assert len(trace_assembly("ldr x0, [x19]").events) == 2  # one block and its access
