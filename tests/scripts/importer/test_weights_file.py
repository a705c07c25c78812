"""The weights file beside the network file, and weights in files beside the model."""

import numpy as np
import pytest

from scripts.importer.onnx_model import Model


@pytest.fixture
def model(path):
    model = Model(path)
    model.add("Conv", "node_7", "image", model.add_constant(model.draw(64, 3, 3, 3), "stem.weight"))
    return model


def test_an_import_replaces_its_own_weights(run_import, model, tmp_path):
    output, weights = tmp_path / "net.json", tmp_path / "net.convbench.safetensors"
    imported = run_import(model.save(), "-o", output)
    assert (imported.network["weights"], imported.layers["node_7"]["label"]) == (
        weights.name,
        "stem",
    )
    first = weights.read_bytes()
    model.conv("second", model.nodes[0].output[0], 2, 64, 1, 1)
    assert run_import(model.save(), "-o", output).status == 0
    assert len(weights.read_bytes()) > len(first)
    assert set(tmp_path.iterdir()) == {model.path, output, weights}


@pytest.mark.parametrize("content", [b"", b"notes", b"\x02" + bytes(7) + b"{}", b"\xff" * 20])
def test_a_foreign_weights_file_is_never_replaced(run_import, model, tmp_path, content):
    output, weights = tmp_path / "net.json", tmp_path / "net.convbench.safetensors"
    output.write_text("earlier")
    weights.write_bytes(content)
    imported = run_import(model.save(), "-o", output)
    assert (imported.status, f"{weights} was not written by" in imported.messages) == (2, True)
    assert (output.read_text(), weights.read_bytes()) == ("earlier", content)


def test_a_network_on_stdout_has_no_weights(run_import, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported = run_import(model.save())
    assert "weights" not in imported.network
    assert "-o FILE keeps them" in imported.messages
    assert list(tmp_path.iterdir()) == [model.path]


def test_a_tensor_file_replaces_the_weights_of_a_single_convolution(
    native, run_import, model, tmp_path
):
    run_import(model.save(), "-o", tmp_path / "net.json")
    args = ["verify", "--model", tmp_path / "net.json", "--backend", "reference"]
    tensors = {"input": model.ones(16, 16, 3), "weights": model.ones(64, 3, 3, 3)}
    for option, array in (tensors | {"expected": 27 * model.ones(14, 14, 64)}).items():
        np.save(tmp_path / option, array)
        args += [f"--{option}", f"{'ohwi:' * (option == 'weights')}{tmp_path / option}.npy"]
    result = native.run(*args)
    assert result.returncode == 0, result.stderr


def test_external_weights_are_read(run_import, model, tmp_path):
    run_import(model.save(), "-o", tmp_path / "internal.json")
    model.save(save_as_external_data=True, location="weights.bin")
    run_import(model.path, "-o", tmp_path / "external.json")
    external, internal = sorted(tmp_path.glob("*.safetensors"))
    assert external.read_bytes() == internal.read_bytes()


@pytest.mark.parametrize("is_truncated", [False, True])
def test_missing_external_weights_are_named_and_seeded(
    run_import, measure_macs, model, tmp_path, is_truncated
):
    model.save(save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    if is_truncated:
        (tmp_path / "weights.bin").write_bytes(bytes(100))
    imported = run_import(model.path, "-o", tmp_path / "net.json")
    assert "weights.bin" in imported.messages
    assert "'stem.weight'" in imported.messages
    assert (imported.network["whole"], "weights" in imported.network) == (True, False)
    assert measure_macs(imported) == 14 * 14 * 64 * 27
