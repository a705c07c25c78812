"""The barriers and the sharing in the plan of MobileNetV3-Large, against those of commit 36fb2af.
That commit dispatched each layer separately, and partitioned it without regard to the others."""

import platform

import pytest

BASELINE = {
    4: {"barriers": 65, "shared_bytes": 1_684_368, "transfer_bytes": 2_173_648},
    8: {"barriers": 65, "shared_bytes": 3_076_192, "transfer_bytes": 3_904_448},
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the baseline is for the AVX2 kernels")
@pytest.mark.parametrize("thread_count", BASELINE)
def test_barriers_and_shared_bytes_are_at_most_half_of_the_baseline(native, thread_count):
    result = native.run(
        "mobilenet-v3-large", "avx2", thread_count, program="scripts/benchmarks/thread_traffic"
    )
    assert result.returncode == 0, result.stderr
    names, values = (line.split() for line in result.stdout.splitlines())
    counts = dict(zip(names, map(float, values), strict=True))
    for name, baseline in BASELINE[thread_count].items():
        assert 0 < counts[name] <= baseline / 2, name
    assert counts["barriers"] + counts["waits"] < BASELINE[thread_count]["barriers"]
