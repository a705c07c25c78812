import json
from dataclasses import dataclass

import numpy as np
import pytest

from convbench.__main__ import main


@dataclass
class Imported:
    status: int
    text: str
    messages: str

    @property
    def network(self):
        assert self.status == 0, self.messages
        return json.loads(self.text)

    @property
    def layers(self):
        return {layer["name"]: layer for layer in self.network["layers"]}

    @property
    def ops(self):
        return [layer["op"] for layer in self.network["layers"]]

    @property
    def left_out(self):
        return {part["type"]: part["macs"] for part in self.network.get("left_out", ())}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my model.onnx"


@pytest.fixture
def run_import(capsys):
    def run(*args):
        status = main(["import", *map(str, args)])
        text, messages = capsys.readouterr()
        if status == 0 and "-o" in args:
            text = args[args.index("-o") + 1].read_text()
        return Imported(status, text, messages)

    return run


@pytest.fixture
def measure_macs(native, tmp_path):
    """Verifies an import on `reference`, and adds up the MACs from the executable's own shapes."""

    def run(imported):
        path, report = tmp_path / "network.json", tmp_path / "report.json"
        path.write_text(imported.text)
        result = native.run(
            "verify", "--model", path, "--backend", "reference", "--kind", "all", "-o", report
        )
        assert result.returncode == 0, result.stdout + result.stderr
        rows = json.loads(report.read_text())["benchmarks"]
        has_network_row = imported.network["whole"] and len(imported.ops) > 1
        assert any(row["kind"] == "network" for row in rows) == has_network_row
        return sum(row["macs"] for row in rows if row["kind"] != "network")

    return run


@pytest.fixture
def check_outputs(native, run_import, tmp_path):
    """Imports a model whole, and compares `reference` with `outputs`. `inputs` are by name.

    `tolerance` is in relative L2. A quantised network may be one step away.
    """

    def run(model_path, inputs, outputs, tolerance=1e-5):
        network, report = tmp_path / "network.json", tmp_path / "report.json"
        imported = run_import(model_path, "-o", network)
        assert imported.network["whole"], imported.messages
        dtype = imported.network.get("dtype", "f32")
        args = ["--model", network, "--kind", "network", "--backend", "reference", "--dtype", dtype]
        files = [("input", inputs[port["name"]]) for port in imported.network["inputs"]]
        for index, (option, array) in enumerate(files + [("expected", item) for item in outputs]):
            np.save(tmp_path / f"{index}.npy", np.atleast_1d(array))
            args += [f"--{option}", tmp_path / f"{index}.npy"]
        result = native.run("verify", *args, "-o", report)
        assert result.returncode == 0, result.stdout + result.stderr
        error = json.loads(report.read_text())["benchmarks"][0]["error"]
        assert error["relative_l2"] < tolerance if dtype == "f32" else error["max_abs"] <= 1.001
        return imported

    return run


@pytest.fixture
def check_onnx(check_outputs):
    """Compares with ONNX's reference implementation, on a seeded input."""

    def run(model, *extra_outputs):
        from onnx.reference import ReferenceEvaluator

        model_path = model.save(*extra_outputs)
        inputs = {"image": 3 * model.draw(*model.shape)}
        outputs = ReferenceEvaluator(str(model_path)).run(None, inputs)
        return check_outputs(model_path, inputs, outputs)

    return run


@pytest.fixture
def check_tflite(check_outputs):
    """Compares with LiteRT, by default with its reference kernels, on a seeded input."""

    def run(model_path, resolver="BUILTIN_REF", **options):
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        interpreter = Interpreter(
            model_content=model_path.read_bytes(),
            experimental_op_resolver_type=OpResolverType[resolver],
        )
        interpreter.allocate_tensors()
        (port,) = interpreter.get_input_details()
        array = np.random.default_rng(0).uniform(-1, 1, port["shape"])
        if port["dtype"] != np.float32:
            array = array * 127 + 128 + np.iinfo(port["dtype"]).min
        array = array.astype(port["dtype"])
        interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        outputs = [interpreter.get_tensor(i["index"]) for i in interpreter.get_output_details()]
        return check_outputs(model_path, {port["name"]: array}, outputs, **options)

    return run
