"""A declared Winograd kernel passes if it is correct, and no declaration hides a fault."""

import numpy as np
import pytest

TILES = ["2x2", "4x4", "6x6", "2x6", "1x4"]
PRECISIONS = [("f32", "f32"), ("f16", "f32"), ("f16", "f16")]
LAYERS = [
    "in=1x20x20x1,out=8,k=3",
    "in=1x9x11x12,out=4,k=3,act=relu6",
    "in=2x7x7x6,out=6,groups=6,k=3,act=relu",
]
DEEP_LAYER = "in=1x7x7x256,out=16,k=3,act=relu6"


def run_layers(verify, convs, *args, dtype="f16", fault="none", **variables):
    args = ["--backend", "injected", "--dtype", dtype, *args]
    return verify(*args, convs=convs, fault=fault, **variables)


def get_failure(verdict, status="wrong"):
    assert (verdict.status, [row["status"] for row in verdict.rejected]) == (1, [status]), (
        verdict.text
    )
    return verdict.rejected[0]["reason"]


def test_correct_kernels_pass_on_200_seeds(verify):
    for seed in range(200):
        dtype, sums = PRECISIONS[seed % len(PRECISIONS)]
        options = {"dtype": dtype, "sums": sums, "tile": TILES[seed % len(TILES)]}
        run_layers(verify, LAYERS, "--seed", seed, **options).require_all_passed(len(LAYERS))


@pytest.mark.parametrize(("dtype", "sums"), PRECISIONS)
@pytest.mark.parametrize(
    ("conv", "tile"),
    [
        ("in=1x128x128x1,out=32,k=3", "2x2"),
        ("in=1x64x64x1,out=32,k=3", "6x6"),
        ("in=1x3x3x40,out=32,k=3", "6x6"),
        ("in=1x2x2x40,out=8,k=3,pad=2", "4x4"),
        ("in=1x12x12x8,out=8,k=5", "4x4"),
        ("in=1x12x12x8,out=8,k=1x7", "1x2"),
        ("in=1x13x13x8,out=8,k=3,dilation=2,groups=2", "4x4"),
        ("in=1x9x9x8,out=8,k=3,pad=valid,min=0.1,max=0.7", "4x4"),
        (DEEP_LAYER, "4x4"),
        (DEEP_LAYER, "6x6"),
    ],
)
def test_a_correct_kernel_passes_on_any_shape(verify, conv, tile, dtype, sums):
    run_layers(verify, [conv], dtype=dtype, sums=sums, tile=tile).require_all_passed(1)


def test_a_declared_kernel_is_timed(verify):
    verdict = run_layers(verify, LAYERS[:1], "--budget", 1, dtype="f32", tile="4x4", command="run")
    assert verdict.require_all_passed(1)[0]["real_time"] > 0


def test_a_correct_kernel_passes_with_the_users_weights_of_one_sign(verify):
    tensors = {
        "input": np.full((1, 8, 8, 64), 0.3, np.float32),
        "weights": np.full((1, 3, 3, 64), 0.7, np.float32),
    }
    convs = ["in=1x8x8x64,out=1,k=3"]
    options = {"dtype": "f32", "tile": "4x4", "tensors": tensors, "weight_order": "ohwi"}
    run_layers(verify, convs, **options).require_all_passed(1)


@pytest.mark.parametrize("sums", ["f32", "f16"])
@pytest.mark.parametrize("tile", ["2x2", "4x4", "6x6"])
@pytest.mark.parametrize(
    "fault", ["dropped-tap", "dropped-product", "dropped-corner", "wrong-edge"]
)
def test_a_fault_in_a_deep_layer_is_caught(verify, fault, tile, sums):
    get_failure(run_layers(verify, [DEEP_LAYER], fault=fault, tile=tile, sums=sums))


@pytest.mark.parametrize("fault", ["dropped-product", "wrong-edge", "hidden-f16"])
def test_a_false_declaration_does_not_hide_a_fault_of_a_direct_kernel(verify, fault):
    sums = "f32" if fault == "hidden-f16" else "f16"
    convs = ["in=1x5x5x107,out=8,k=3"]
    get_failure(run_layers(verify, convs, fault=fault, declare="6x6", sums=sums))


@pytest.mark.parametrize(
    ("conv", "tile", "cause"),
    [
        ("in=1x8x8x4,out=4", "4x4", "on no axis"),
        ("in=1x8x8x4,out=4,k=3", "1x1", "on no axis"),
        ("in=1x8x8x4,out=4,k=3,s=2", "4x4", "stride"),
        ("in=1x8x8x4,out=4,k=3", "7x7", "at most 8"),
        ("in=1x8x8x4,out=4,k=3", "0x4", "at least 1"),
        ("in=1x8x8x4,out=4,k=3", "4x2147483647", "at most 8"),
        ("in=1x8x8x4,op=hardswish", "4x4", "not a convolution"),
    ],
)
def test_an_impossible_declaration_is_refused(verify, conv, tile, cause):
    reason = get_failure(run_layers(verify, [conv], declare=tile), "failed")
    assert f"declared Winograd with a tile of {tile}" in reason
    assert cause in reason


def test_only_a_small_error_gets_the_hint_to_declare_winograd(verify):
    undeclared = run_layers(verify, LAYERS[1:2], dtype="f32", tile="4x4", declare="direct")
    assert "CB_ALGORITHM_WINOGRAD" in get_failure(undeclared)
    faulty = run_layers(verify, LAYERS[1:2], dtype="f32", fault="dropped-tap")
    assert "WINOGRAD" not in get_failure(faulty)


def run_network(verify, chain, dtype, fault="none", **variables):
    args = ["--model", chain, "--kind", "network"]
    return run_layers(verify, [], *args, dtype=dtype, fault=fault, op="all", **variables)


@pytest.mark.parametrize(("dtype", "sums"), PRECISIONS)
@pytest.mark.parametrize("tile", ["2x2", "4x4", "6x6"])
def test_a_network_passes_unless_it_has_a_fault(verify, chain, tile, dtype, sums):
    (row,) = run_network(verify, chain, dtype, tile=tile, sums=sums).require_all_passed(1)
    assert row["error"]["bound_share"] < 0.6
    for fault in ["dropped-tap", "dropped-product", "wrong-edge"]:
        get_failure(run_network(verify, chain, dtype, fault, tile=tile, sums=sums))


def test_a_network_with_fp16_sums_must_accept_its_layers_alone(verify, chain):
    run_network(verify, chain, "f32", tile="4x4", op_count=8).require_all_passed(1)
    verdict = run_network(verify, chain, "f16", tile="4x4", op_count=8, sums="f16")
    assert "declined conv0 alone" in get_failure(verdict, "failed")
