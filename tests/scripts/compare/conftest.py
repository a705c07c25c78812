import json

import pytest

from reporting import run_command, save


@pytest.fixture
def compare(tmp_path):
    def run(*documents, options=(), accept=None):
        verdicts = tmp_path / "verdicts.json"
        verdicts.unlink(missing_ok=True)
        if accept is not None:
            (tmp_path / "accept.txt").write_bytes(accept.encode())
            options = (*options, "--accept", tmp_path / "accept.txt")
        result = run_command("compare", *save(tmp_path, *documents), "--json", verdicts, *options)
        result.json = json.loads(verdicts.read_text()) if verdicts.exists() else None
        return result

    return run
