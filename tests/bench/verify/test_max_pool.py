"""Max pooling on every backend, alone and in a network, with and without injected faults."""

import json
import os

import pytest

from arm import arm_build

# Channel counts are below, at and above one vector and four vectors of every instruction set.
POOLS = [
    f"op=maxpool,{fields}"
    for fields in (
        "in=1x12x12x64,k=3,s=2,pad=1",
        "in=2x9x7x19,k=2,s=2",
        "in=1x9x8x3,k=3",
        "in=3x7x11x83,k=2x5,s=1x3,pad=1x4x0x2",
        "in=1x6x6x1,k=3,s=2,pad=valid",
        "in=1x7x7x37,k=7,pad=valid",
        "in=1x3x2x16,k=9",
        "in=1x5x5x8,k=2,s=2,pad=0x1x1x0",
    )
]
# Some generations of XNNPACK decline these. The last has more padding than its windows reach.
SPARSE_POOLS = [
    f"op=maxpool,{fields}"
    for fields in ("in=1x5x5x9,k=1", "in=1x7x7x9,k=1,s=2", "in=1x5x5x9,k=2,s=4,pad=0x2x2x0")
]
BOTH_TYPES = ("--dtype", "f16,f32")


@pytest.fixture
def pooled_network(tmp_path):
    """Five pools, one of them with two readers and one at the output."""
    layers = [{"name": "stem", "in": [2, 33, 31, 3], "out": 20, "k": 3, "act": "relu"}]
    for i in range(3):
        layers += [
            {"name": f"pool{i}", "op": "maxpool", "k": 3 - i % 2, "s": 2},
            {"name": f"conv{i}", "out": 20, "k": 3, "act": "relu" if i else "none"},
        ]
    layers += [
        {"name": "wide", "op": "maxpool", "k": 5, "from": ["pool2"]},
        {"name": "sum", "op": "add", "from": ["conv2", "wide"]},
        {"name": "last", "op": "maxpool", "k": [2, 3], "pad": "valid"},
    ]
    path = tmp_path / "pooled.json"
    path.write_text(json.dumps({"whole": True, "layers": layers}))
    return path


def test_reference_and_native_are_exact(verify):
    convs = POOLS + SPARSE_POOLS
    args = ["--kind", "maxpool", "--backend", "reference,native", *BOTH_TYPES]
    rows = verify(*args, convs=convs).require_all_passed(4 * len(convs))
    assert {row["error"]["max_abs"] for row in rows} == {0}


def test_reference_takes_nchw(verify):
    args = ["--kind", "maxpool", "--backend", "reference", "--layout", "nchw", *BOTH_TYPES]
    verify(*args, convs=POOLS).require_all_passed(2 * len(POOLS))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_native_partitions_rows_across_images(verify):
    args = ["--kind", "maxpool", "--backend", "native", "--threads", "2", *BOTH_TYPES]
    verify(*args, convs=["op=maxpool,in=3x29x31x35,k=3,s=2"]).require_all_passed(2)


@pytest.mark.parametrize("cpu", ["cortex-a76", "max"])
def test_neon_passes_alone_and_in_a_network(verify, pooled_network, cpu):
    build = arm_build(cpu=cpu)
    args = ["--backend", "native", *BOTH_TYPES]
    convs = POOLS + SPARSE_POOLS
    verdict = verify(*args, "--kind", "maxpool", convs=convs, build=build)
    kernels = {row["kernel"] for row in verdict.require_all_passed(2 * len(convs))}
    assert kernels == {"f16-maxpool-neonfp16", "f32-maxpool-neon"}
    verify(*args, "--kind", "network", "--model", pooled_network, build=build).require_all_passed(2)


@pytest.mark.parametrize("api", ["runtime", "operators"])
def test_each_api_of_xnnpack_passes_or_declines(verify, peers, pooled_network, api):
    args = ["--backend", "xnnpack", "--kernel", api, *BOTH_TYPES]
    verdict = verify(*args, "--kind", "maxpool", convs=POOLS + SPARSE_POOLS, build=peers)
    assert verdict.status == 0, verdict.text
    assert len(verdict.passed) >= 2 * len(POOLS)
    assert all("operator '" in row["reason"] for row in verdict.rejected)
    verify(*args, "--kind", "network", "--model", pooled_network, build=peers).require_all_passed(2)


def test_onednn_passes_alone_and_in_a_network(verify, peers, pooled_network):
    args = ["--backend", "onednn", "--dtype", "f32"]
    convs = POOLS + SPARSE_POOLS
    verify(*args, "--kind", "maxpool", convs=convs, build=peers).require_all_passed(len(convs))
    verify(*args, "--kind", "network", "--model", pooled_network, build=peers).require_all_passed(1)


def test_kind_selects_the_pools_of_a_network(verify, pooled_network):
    args = ["--backend", "reference,native", "--model", pooled_network, *BOTH_TYPES]
    rows = verify(*args, "--kind", "maxpool,network").require_all_passed(4 * 6)
    assert {row["layer"] for row in rows} == {"pool0", "pool1", "pool2", "wide", "last", "network"}


def test_describe_keeps_the_window(native):
    result = native.run("describe", "--conv", POOLS[3])
    (layer,) = json.loads(result.stdout)["layers"]
    expected = {"op": "maxpool", "k": [2, 5], "s": [1, 3], "pad": [1, 4, 0, 2]}
    assert {key: layer[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("k=2,pad=2x0x0x0", "first output row lies wholly in the padding"),
        ("k=2,pad=0x2x0x0", "last output column lies wholly in the padding"),
        ("k=2,s=2,pad=0x0x2x0", "last output row lies wholly in the padding"),
        ("k=2,pad=0x0x0x2", "first output column lies wholly in the padding"),
        ("k=5,pad=valid", "the output is empty"),
        ("k=2000", "pixels in one window are past the limit"),
        ("k=2,out=8", "unknown field 'out'"),
    ],
)
def test_an_invalid_pool_is_refused(native, fields, message):
    result = native.run("describe", "--conv", f"op=maxpool,in=4x4x8,{fields}")
    assert result.returncode == 2
    assert message in result.stderr


def test_the_injected_pool_passes_without_a_fault(verify):
    args = ["--kind", "maxpool", "--backend", "injected", *BOTH_TYPES]
    verify(*args, convs=POOLS, fault="none").require_all_passed(2 * len(POOLS))


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize(
    ("fault", "fields", "message"),
    [
        ("dropped-pixel", "in=1x8x8x8,k=3,s=2", "expected"),
        ("zero-padding", "in=1x8x8x8,k=3", "is 0, expected -"),
        # Random data of both signs do not expose these two.
        ("dropped-pixel", "in=1x15x15x1,k=15,pad=valid", "one peak per window"),
        ("zero-padding", "in=1x9x9x1,k=13", "is 0, expected -"),
    ],
)
def test_a_faulty_pool_is_caught(verify, dtype, fault, fields, message):
    args = ["--kind", "maxpool", "--backend", "injected", "--dtype", dtype]
    verdict = verify(*args, convs=[f"op=maxpool,{fields}"], fault=fault)
    assert (verdict.status, [row["status"] for row in verdict.rejected]) == (1, ["wrong"])
    assert message in verdict.rejected[0]["reason"]


def test_a_faulty_pool_in_a_network_is_caught(verify, pooled_network):
    args = ["--kind", "network", "--backend", "injected", "--model", pooled_network]
    verify(*args, fault="none").require_all_passed(1)
    assert verify(*args, fault="zero-padding").status == 1
