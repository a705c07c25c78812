"""Verification on the user's own data, whose signs and magnitudes need not be random."""

import numpy as np
import pytest

DOUBLING = "in=1x2x3x4,out=4,groups=4"
SUM_OF_ALL = "in=1x31x31x1,out=1,k=31,pad=valid"


def make_doubling_tensors(image, expected):
    return {"input": image, "weights": np.full((1, 1, 1, 4), 2, image.dtype), "expected": expected}


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_a_wrong_expected_tensor_is_told_from_a_wrong_kernel(verify, layout):
    image = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
    expected = 2 * image
    expected[0, 1, 2, 1] += 0.5
    if layout == "nchw":
        image, expected = image.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    args = ["--backend", "reference", "--layout", layout]
    verdict = verify(*args, convs=[DOUBLING], tensors=make_doubling_tensors(image, expected))
    assert verdict.status == 1
    assert verdict.rejected[0]["reason"].startswith(
        "agrees with the oracle, but not with the expected tensor: "
        "output[n=0,y=1,x=2,c=1] is 42, expected 42.5"
    )


@pytest.mark.parametrize(("steps", "status"), [(1, 0), (2, 1)])
def test_a_quantised_expected_tensor_may_be_one_step_off(verify, steps, status):
    image = np.arange(24, dtype=np.uint8).reshape(1, 2, 3, 4)
    spec = DOUBLING + ",input_scale=1,weight_scale=1,output_scale=1"
    args = ["--backend", "reference,xnnpack", "--dtype", "u8"]
    verdict = verify(*args, convs=[spec], tensors=make_doubling_tensors(image, 2 * image + steps))
    assert (verdict.status, len(verdict.rejected)) == (status, 2 * status), verdict.text


def test_a_result_past_65504_fails_in_fp16_and_says_why(verify):
    image = np.full((1, 31, 31, 1), 10, np.float32)
    args = ["--dtype", "f16,f32"]
    verdict = verify(*args, convs=[SUM_OF_ALL], tensors={"input": image, "weights": image})
    assert verdict.status == 1
    assert [row["dtype"] for row in verdict.passed] == ["f32"] * 3
    assert ["FP16 overflow" in row["reason"] for row in verdict.rejected] == [True] * 3


def test_an_fp16_sum_that_overflows_on_its_way_fails(verify):
    image = np.full((1, 31, 31, 1), 16, np.float32)
    weights = image * np.where(np.arange(31) < 16, 1, -1).reshape(1, 31, 1, 1)
    tensors = {"input": image, "weights": weights}
    args = ["--backend", "reference,injected"]
    verdict = verify(*args, convs=[SUM_OF_ALL], tensors=tensors, fault="none", sums="f16")
    assert [row["backend"] for row in verdict.passed] == ["reference"]
    assert "is inf (overflow), expected 7936" in verdict.rejected[0]["reason"]


@pytest.mark.parametrize("value", [0, 2.0**-20, 0.1])
def test_rounding_errors_that_all_add_up_or_underflow_are_no_fault(verify, value):
    image = np.full((1, 31, 31, 1), value, np.float32)
    tensors = {"input": image, "weights": np.full_like(image, 0.7)}
    args = ["--backend", "reference,xnnpack,native,injected", "--dtype", "f16,f32"]
    verdict = verify(*args, convs=[SUM_OF_ALL], tensors=tensors, fault="none", sums="f16")
    verdict.require_all_passed(8)


@pytest.mark.parametrize("pattern", ["alternating", "blocks", "by-channel"])
def test_partial_sums_that_grow_and_cancel_are_no_fault(verify, pattern):
    index = np.arange(9 * 128).reshape(1, 3, 3, 128)
    positive = {"alternating": index % 2, "blocks": index < 576, "by-channel": index % 128 < 64}
    weights = np.where(positive[pattern], 0.7, -0.69).astype(np.float32)
    tensors = {"input": np.full((1, 3, 3, 128), 0.3, np.float32), "weights": weights}
    args = ["--backend", "reference,xnnpack,native,injected", "--dtype", "f16,f32"]
    options = {"convs": ["in=1x3x3x128,out=1,k=3,pad=valid"], "weight_order": "ohwi"}
    verify(*args, **options, tensors=tensors, fault="none", sums="f16").require_all_passed(8)


def test_the_fp16_bound_stays_below_the_outputs_with_weights_from_a_file(verify):
    generator = np.random.default_rng(0)
    tensors = {
        "input": np.maximum(generator.normal(size=(1, 4, 4, 960)), 0).astype(np.float32),
        "weights": generator.normal(size=(1, 1, 1, 960)).astype(np.float32) / 22,
    }
    options = {"convs": ["in=1x4x4x960,out=1"], "tensors": tensors, "weight_order": "ohwi"}
    (row,) = verify(
        "--backend", "injected", fault="none", sums="f16", **options
    ).require_all_passed(1)
    assert row["error"]["max_abs"] / row["error"]["bound_share"] < 0.5  # the outputs' RMS is 1
