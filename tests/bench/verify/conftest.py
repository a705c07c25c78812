"""Running `verify`, with or without injected faults and tensor files."""

import json
from dataclasses import dataclass

import numpy as np
import pytest


@dataclass
class Verdict:
    status: int
    text: str
    passed: list
    rejected: list

    def require_all_passed(self, count):
        assert (self.status, self.rejected, len(self.passed)) == (0, [], count), self.text
        return self.passed


@pytest.fixture
def verify(native, tmp_path):
    """`fault` loads the plug-in of injected_faults.c, and `variables` holds its other variables."""

    def run(*args, convs=(), tensors=None, fault=None, command="verify", build=native, **variables):
        weight_order = variables.pop("weight_order", "1hwo")
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        args = [*args, *(word for spec in convs for word in ("--conv", spec))]
        for name, values in (tensors or {}).items():
            np.save(tmp_path / name, values)
            order = weight_order + ":" if name == "weights" else ""
            args += [f"--{name}", f"{order}{tmp_path / name}.npy"]
        env = {f"INJECTED_{key.upper()}": str(value) for key, value in variables.items()}
        if fault:
            args += ["--plugin", build.directory / "tests/bench/verify/injected_faults.so"]
            env["INJECTED_FAULT"] = fault
        result = build.run(command, *args, "-o", report, env=env)
        text = result.stdout + result.stderr
        assert report.exists(), text
        content = json.loads(report.read_text())
        return Verdict(result.returncode, text, content["benchmarks"], content["not_measured"])

    return run


@pytest.fixture
def chain(tmp_path):
    """A network file of eight 3x3 convolutions."""
    layers = [{"name": f"conv{i}", "out": 16, "k": 3, "act": "relu"} for i in range(8)]
    layers[0]["in"] = [14, 14, 16]
    path = tmp_path / "chain.json"
    path.write_text(json.dumps({"whole": True, "layers": layers}))
    return path
