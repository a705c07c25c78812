"""The analyses of `annotate`, on instructions and addresses written out here."""

import pytest

from convbench.annotate import aarch64, x86
from convbench.annotate.changes import get_code
from convbench.annotate.dependencies import find_dependency_chain
from convbench.annotate.results import HotLoop, ListingLine
from convbench.annotate.spills import find_spills
from convbench.annotate.thrashing import CacheGeometry, TracedAccess, find_traced_thrashing
from convbench.loop_nest import find_regions

L1 = CacheGeometry(32 << 10, 8)


def create_loop(source):
    lines = [ListingLine(i, text, "scalar", 0.1) for i, text in enumerate(source.split("; "))]
    return HotLoop("kernel", 1, True, lines)


def decode_body(isa, source):
    return dict(enumerate(map(isa.decode, source.split("; "))))


@pytest.mark.parametrize(
    ("isa", "source", "expected"),
    [
        (
            x86,
            "vfmadd213ps ymm2,ymm0,YMMWORD PTR [rsp+0x40]; vmovaps YMMWORD PTR [rsp+0x40],ymm2",
            "spilled accumulator",
        ),
        (x86, "vaddps zmm1,zmm1,zmm2; vmovaps ZMMWORD PTR [rbp-0x70],zmm1", "spilled vector"),
        (x86, "add QWORD PTR [rsp+0x8],0x4", "spilled general register"),
        (x86, "mov rax,QWORD PTR [rsp+0x8]; vmovups ymm0,YMMWORD PTR [rax+rcx*4]", "loop invar"),
        (x86, "addps xmm0,XMMWORD PTR [rdi]; movups XMMWORD PTR [rdi],xmm0", "spilled accumulator"),
        (x86, "addps xmm0,XMMWORD PTR [rdi]; movups XMMWORD PTR [rdi],xmm0; add rdi,0x10", None),
        (x86, "vmovups YMMWORD PTR [rsp+rax*1+0x20],ymm0; add rax,0x20", None),
        (x86, "vmovups ymm0,YMMWORD PTR [rbp-0x20]; add rbp,0x40; lea rax,[rsp+0x8]", None),
        (
            aarch64,
            "ldp q0, q1, [sp, #32]; fmla v1.4s, v2.4s, v3.s[1]; str q1, [sp, #48]",
            "spilled accumulator",
        ),
        (
            aarch64,
            "add x9, sp, #0x200; ld1 {v0.8h-v1.8h}, [x9]; fmla v1.8h, v2.8h, v3.8h; "
            "add x8, sp, #0x210; st1 { v1.8h }, [x8]",
            "spilled accumulator",
        ),
        (aarch64, "ldr q0, [x1]; fadd v0.4s, v0.4s, v1.4s; str q0, [x1], #16", None),
    ],
)
def test_spills_are_told_from_streams(isa, source, expected):
    findings = find_spills(create_loop(source), decode_body(isa, source))
    assert [each.message[: len(expected)] for each in findings[:1]] == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("isa", "source", "expected_offsets"),
    [
        (x86, "movss xmm1,DWORD PTR [rax]; mulss xmm1,xmm2; addss xmm0,xmm1; add rax,0x4", (2,)),
        (x86, "; ".join(f"vfmadd231ps ymm{i},ymm14,ymm15" for i in range(8)), None),
        (x86, "vxorps xmm0,xmm0,xmm0; vfmadd231ps ymm0,ymm1,ymm2; vmulps ymm0,ymm0,ymm3", None),
        (x86, "mov rax,QWORD PTR [rax+0x8]; test rax,rax", (0,)),
        (aarch64, "ldr s1, [x0], #4; fmadd s0, s1, s2, s0; subs xzr, x0, x1", (1,)),
        (aarch64, "; ".join(f"fmla v{i}.4s, v8.4s, v9.s[0]" for i in range(8)), None),
    ],
)
def test_only_a_limiting_chain_is_reported(isa, source, expected_offsets):
    findings = find_dependency_chain(decode_body(isa, source))
    assert [each.offsets for each in findings] == [expected_offsets] * bool(expected_offsets)


@pytest.mark.parametrize(
    ("isa", "text", "expected"),
    [
        (x86, "vfmadd231ps zmm0{k1},zmm1,DWORD BCST [rax+rcx*4-0x10]", (0x1000 + 12 - 16, 4)),
        (x86, "vmovaps ymm0,YMMWORD PTR [rip+0x20]", (None, 32)),
        (aarch64, "ldr s0, [x0, x1, lsl #2]", (0x1000 + 12, 4)),
        (aarch64, "ldp q0, q1, [x0, #-32]!", (0x1000 - 32, 32)),
        (aarch64, "ld1r {v0.8h}, [x0], x1", (0x1000, 2)),
        (aarch64, "ldrb w2, [x0, w1, uxtw]", (0x1003, 1)),
    ],
)
def test_access_has_its_address_and_size(isa, text, expected):
    (access,) = isa.decode(text).accesses
    registers = {"rax": 0x1000, "rcx": 3, "x0": 0x1000, "x1": 3}
    assert (access.get_address(registers), access.size_bytes) == expected


@pytest.mark.parametrize(
    ("stride_bytes", "row_count", "size_bytes", "expected"),
    [
        (4096, 64, 4, "1 of the 64 sets"),
        (1024, 64, 4, "4 of the 64 sets"),
        (4160, 1024, 4, "evicted before they are used up"),
        (4160, 64, 4, None),
        (4096, 8, 4, None),
        (32, 4096, 32, None),
        (4096, 64, 64, "1 of the 64 sets"),
        (4160, 1024, 64, None),
        (4096, 8, 64, None),
    ],
)
def test_strides_that_overflow_their_sets_thrash(stride_bytes, row_count, size_bytes, expected):
    accesses = [
        TracedAccess(0, row * stride_bytes + column * size_bytes, size_bytes)
        for column in range(4)
        for row in range(row_count)
    ]
    messages = [finding.message for finding in find_traced_thrashing(accesses, L1)]
    assert [expected in each and f" {stride_bytes} bytes" in each for each in messages] == (
        [True] if expected else []
    )


@pytest.mark.parametrize(
    ("graph", "entry", "expected_inner"),
    [
        ({0: [1], 1: [2], 2: [3], 3: [2, 4], 4: [1, 5], 5: []}, 0, [2, 3]),
        ({0: [1], 1: [2], 2: [1, 3], 3: [1, 4], 4: []}, 0, [1, 2]),
        ({0: [4], 1: [2], 2: [1, 3], 3: [4, 5], 4: [1], 5: []}, 0, [1, 2]),
        ({0: [1], 1: [2, 5], 2: [3], 3: [1, 4], 4: [], 5: [3]}, 0, [1, 2, 3, 5]),
        ({1: [2], 2: [3], 3: [2, 4], 4: [1, 5], 5: []}, None, [2, 3]),
    ],
    ids=["nested", "shared-header", "rotated", "out-of-line-block", "no-entry"],
)
def test_regions_partition_the_graph(graph, entry, expected_inner):
    regions = find_regions(graph, entry)
    assert [sorted(region.addresses) for region in regions if region.is_innermost] == [
        expected_inner
    ]
    assert sorted(address for region in regions for address in region.addresses) == sorted(graph)


def test_code_ignores_addresses_and_padding_but_not_operands():
    code = get_code(create_loop("vaddps ymm0,ymm0,YMMWORD PTR [rip+0x10]; jne <+0x40>"))
    moved = "vaddps ymm0,ymm0,YMMWORD PTR [rip+0x90]; cs nop WORD PTR [rax]; jne <+0x80>"
    assert get_code(create_loop(moved)) == code
    assert get_code(create_loop(moved.replace("ymm0,ymm0", "ymm0,ymm1"))) != code
