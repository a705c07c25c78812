"""A faulty kernel is caught, is named, gets no time, and costs no other case."""

import json
import re

import pytest

TARGETS = {
    "depthwise": "name=target,in=1x9x9x24,out=24,groups=24,k=3,act=relu6",
    "dense": "name=target,in=1x5x5x107,out=24,k=3,act=relu6",
}
BEFORE = "name=before,in=1x6x6x8,out=16,k=3,act=relu"
AFTER = "name=after,in=1x6x6x8,out=8,groups=8,k=5"
ELEMENT = r"output\[n=0,y=\d+,x=\d+,c=\d+\] is \S+.*, expected \S+"

WRONG = {
    "dropped-tap": ELEMENT,
    "wrong-edge": r"output\[n=0,y=\d,x=(4|8),c=\d+\]",
    "skipped-channel": r"output\[n=0,y=0,x=0,c=23\] is nan \(never written",
    "missing-bias": ELEMENT,
    "missing-clamp": r"expected (0|6) ",
    "nan": r"c=23\] is nan.* 1 of \d+ elements",
    "f16-overflow": ELEMENT,
    "stale-output": r"output\[n=0,y=0,x=0,c=0\] is nan",
    "write-past-end": "wrote past the end of the output",
    "write-before-start": "wrote before the start of the output: at byte -1",
    "write-into-input": "wrote into the input",
}


def require_only_target_fails(verify, fault, *args, target=TARGETS["depthwise"], **options):
    verdict = verify(
        *("--backend", "injected,reference", *args),
        convs=[BEFORE, target, AFTER],
        fault=fault,
        channels=24,
        **options,
    )
    assert verdict.status == 1, verdict.text
    assert [(row["layer"], row["backend"]) for row in verdict.rejected] == [("target", "injected")]
    assert len(verdict.passed) == 5
    (row,) = verdict.rejected
    assert "real_time" not in row
    assert "target" in verdict.text
    return row


@pytest.mark.parametrize("sums", ["f32", "f16"])
def test_the_plug_in_passes_without_a_fault(verify, sums):
    convs = [BEFORE, AFTER, TARGETS["dense"]]
    verify("--backend", "injected", convs=convs, fault="none", sums=sums).require_all_passed(3)


@pytest.mark.parametrize(("dtype", "sums"), [("f16", "f16"), ("f16", "f32"), ("f32", "f32")])
@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_kernel_is_caught(verify, fault, kind, dtype, sums):
    row = require_only_target_fails(
        verify, fault, "--dtype", dtype, target=TARGETS[kind], sums=sums
    )
    assert row["status"] == "wrong"
    assert re.search(WRONG[fault], row["reason"]), row["reason"]


@pytest.mark.parametrize("command", ["verify", "run"])
@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("dropped-tap", "wrong"),
        ("work-in-prepare", "wrong"),
        ("first-run-only", "wrong"),
        ("run-fails", "failed"),
        ("crash", "crashed"),
        ("read-past-end", "crashed"),
        ("read-before-start", "crashed"),
        ("rounding-mode", "failed"),
        ("hang", "hung"),
    ],
)
def test_a_failing_case_does_not_affect_the_others(verify, fault, status, command):
    args = ["--timeout", 2] if fault == "hang" else []
    args += ["--budget", 0.5] if command == "run" else []
    assert require_only_target_fails(verify, fault, *args, command=command)["status"] == status


@pytest.mark.parametrize("kind", TARGETS)
def test_fp16_sums_that_are_declared_as_fp32_are_caught(verify, kind):
    assert (
        require_only_target_fails(verify, "hidden-f16", target=TARGETS[kind])["status"] == "wrong"
    )


def test_one_wrong_element_of_a_layer_that_is_checked_in_bands_is_caught(verify):
    row = require_only_target_fails(verify, "nan", target="name=target,in=2x300x300x24,out=24")
    assert re.search(r"n=1,y=299,x=299,c=23\] is nan.* 1 of 4320000 elements", row["reason"])


def test_a_large_pool_with_fp16_sums_may_not_give_zeros(verify):
    target = "name=target,op=pool,in=1x112x112x24"
    row = require_only_target_fails(verify, "zero-pool", target=target, sums="f16")
    assert re.search(r"\] is 0, expected", row["reason"])


def test_a_nan_that_an_earlier_layer_wrote_is_attributed_to_the_input(verify, tmp_path):
    layers = [{"name": "target", "in": [6, 6, 8], "out": 24}, {"name": "next", "out": 8}]
    (tmp_path / "net.json").write_text(json.dumps({"whole": True, "layers": layers}))
    args = ["--model", tmp_path / "net.json", "--cache", "network", "--backend", "injected"]
    verdict = verify(*args, "--kind", "conv", fault="nan", channels=24)
    assert ["an earlier layer wrote" in row["reason"] for row in verdict.rejected] == [False, True]


@pytest.mark.parametrize("size", ["14x14", "56x56", "112x112"])
def test_one_lost_pixel_of_a_pool_with_fp16_sums_is_caught(verify, size):
    target = f"name=target,op=pool,in=1x{size}x24"
    row = require_only_target_fails(verify, "dropped-pixel", target=target, sums="f16")
    assert row["status"] == "wrong"


@pytest.mark.parametrize("dtype", ["f16", "f32", "s8"])
@pytest.mark.parametrize(
    "fault",
    [
        "any-zero-input",
        "zero-input-run",
        "all-zero-input",
        "all-positive-input",
        "all-negative-input",
        "any-zero-weight",
        "zero-weight-run",
    ],
)
def test_a_kernel_that_is_wrong_on_zeros_or_on_one_sign_is_caught(verify, fault, dtype):
    assert require_only_target_fails(verify, fault, "--dtype", dtype)["status"] == "wrong"


def test_a_changed_rounding_mode_is_named_and_fails_no_other_backend(verify):
    row = require_only_target_fails(verify, "rounding-mode", "--dtype", "f32")
    assert re.search(r"run changed (MXCSR|FPCR) .*rounding mode", row["reason"])


@pytest.mark.parametrize("shape", ["2000", "6000", "2000,act=relu6", "2000,act=relu"])
def test_exact_data_show_a_product_that_the_fp16_bound_hides(verify, shape):
    target = f"name=target,out=24,in=1x1x1x{shape}"
    row = require_only_target_fails(verify, "dropped-product", target=target, sums="f16")
    assert re.match(r"on data from \{\S+, 0, \S+\}: .* expected \S+ exactly", row["reason"])


@pytest.mark.parametrize("dtype", ["u8", "s8", "u8-per-channel", "s8-per-channel"])
def test_a_quantised_kernel_may_be_off_by_one_step_and_no_more(verify, dtype):
    args = ["--backend", "injected", "--dtype", dtype]
    (row,) = verify(*args, convs=[AFTER], fault="off-by-one").require_all_passed(1)
    assert row["error"]["max_abs"] == 1
    row = require_only_target_fails(verify, "off-by-two", "--dtype", dtype)
    assert re.search(r"c=0\] is .* \+/- 1; 1 of", row["reason"])


def test_a_quantised_kernel_may_not_read_past_its_input(verify):
    assert (
        require_only_target_fails(verify, "read-past-end", "--dtype", "s8")["status"] == "crashed"
    )


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("read-past-end", "crashed"),
        ("read-before-start", "crashed"),
        ("all-negative-input", "wrong"),
        ("any-zero-weight", "wrong"),
    ],
)
def test_a_network_backend_that_declines_prefixes_is_still_probed(verify, chain, fault, status):
    args = ["--model", chain, "--kind", "network", "--backend", "injected"]
    verify(*args, fault="none", op_count=8).require_all_passed(1)
    assert [row["status"] for row in verify(*args, fault=fault, op_count=8).rejected] == [status]


def get_network_failure(verify, fault, op, sums="f32"):
    args = ["--kind", "network", "--backend", "injected,reference"]
    verdict = verify(*args, fault=fault, op=op, sums=sums)
    assert verdict.status == 1, verdict.text
    assert [row["backend"] for row in verdict.passed] == ["reference"]
    (row,) = verdict.rejected
    assert (row["kind"], row["status"]) == ("network", "wrong")
    return row["reason"]


@pytest.mark.parametrize(
    ("fault", "op"),
    [("dropped-tap", 0), ("missing-bias", 0), ("skipped-channel", 2), ("missing-clamp", 2)],
)
def test_a_fault_in_an_early_layer_reaches_the_output_of_the_network(verify, fault, op):
    assert get_network_failure(verify, fault, op).startswith(("output[", "output has an RMS error"))


def test_a_wrong_edge_that_pooling_averages_away_is_caught_before_it(verify):
    assert get_network_failure(verify, "wrong-edge", 2).startswith("with the network cut after b0")


@pytest.mark.parametrize("fault", ["dropped-tap", "wrong-edge"])
def test_fp16_sums_do_not_hide_an_early_fault_in_the_network(verify, fault):
    assert "expected" in get_network_failure(verify, fault, 2, sums="f16")


def test_a_network_of_correct_fp16_sums_passes(verify):
    args = ["--kind", "network", "--backend", "injected", "--resolution", "64x64"]
    (row,) = verify(*args, fault="none", sums="f16", op="all").require_all_passed(1)
    assert row["accumulator"] == "f16"
