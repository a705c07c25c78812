"""Tensors from .npy files, as NumPy writes them."""

import numpy as np
import pytest

SPEC = "in=2x5x6x3,out=4,k=3,pad=valid"
QUANTISED = "in=1x1x1x1,out=1,input_scale=1,weight_scale=1,output_scale=1"


@pytest.fixture
def tensors():
    random = np.random.default_rng(1)
    image, weights, bias = (
        random.integers(-4, 5, shape).astype("f4") for shape in ((2, 5, 6, 3), (4, 3, 3, 3), 4)
    )
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(1, 2))
    expected = np.einsum("nyxchw,ohwc->nyxo", windows, weights) + bias
    return {"input": image, "weights": weights, "bias": bias, "expected": expected}


@pytest.fixture
def verify(native, tmp_path):
    def run(tensors, *args, order="ohwi:", spec=SPEC, dtype="f32"):
        for role, array in tensors.items():
            path = tmp_path / f"{role}.npy"
            if isinstance(array, bytes):
                path.write_bytes(array)
            else:
                np.save(path, array)
            args += (f"--{role}", f"{order if role == 'weights' else ''}{path}")
        result = native.run(
            "verify", "--conv", spec, "--backend", "reference", "--dtype", dtype, *args
        )
        return result.returncode, result.stdout + result.stderr

    return run


@pytest.mark.parametrize("stored", ["<f2", "<f4", ">f4", "<f8", "<i2", "<i8"])
def test_any_real_type_is_converted(verify, tensors, stored):
    status, text = verify(
        {role: array.astype(stored) for role, array in tensors.items()}, dtype="f16,f32"
    )
    assert status == 0, text


def test_fortran_order_gives_the_same(verify, tensors):
    status, text = verify({role: np.asfortranarray(array) for role, array in tensors.items()})
    assert status == 0, text


def test_pytorch_order_is_read_with_nchw(verify, tensors):
    moved = {
        role: np.moveaxis(array, -1, min(1, array.ndim - 1)).copy()
        for role, array in tensors.items()
    }
    status, text = verify(moved, "--layout", "nchw", order="oihw:")
    assert status == 0, text


def test_weights_in_the_wrong_order_fail(verify, tensors):
    assert verify(tensors, order="oihw:")[0] == 1


def test_weights_without_a_bias_have_none(verify, tensors):
    tensors["expected"] -= tensors.pop("bias")
    status, text = verify(tensors)
    assert status == 0, text


def test_weights_that_fit_two_orders_are_not_guessed(verify, tensors):
    status, text = verify(tensors, order="")
    assert status == 2
    assert "put ohwi: or oihw: before the path" in text


@pytest.mark.parametrize(
    ("array", "expected_text"),
    [
        (
            np.zeros((2, 3, 5, 6), "f4"),
            "(2, 3, 5, 6), but the layer needs (2, 5, 6, 3) for --layout",
        ),
        (np.full((2, 5, 6, 3), np.nan), "element 0 is nan"),
        (np.full((2, 5, 6, 3), 7e4), "70000, which is not a finite f16"),
        (np.zeros((2, 5, 6, 3), "c8"), "not plain integers or floats"),
        (b"", "it is empty"),
        (b"1,2,3,4,5,6,7,8,9", "not a .npy file"),
        (
            b"\x93NUMPY\x01\x00\x20\x00{'descr': '<f4', 'shape': (9,)} 1234",
            "it has 1 of 9 elements",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(verify, array, expected_text):
    status, text = verify({"input": array}, dtype="f16")
    assert status == 2
    assert "input.npy" in text
    assert expected_text in text


@pytest.mark.parametrize("value", [0.5, 256, -1])
def test_quantised_values_are_never_rounded_or_wrapped(verify, value):
    status, text = verify({"input": np.array([value])}, spec=QUANTISED, dtype="u8")
    assert status == 2
    assert f"element 0 is {value}" in text
