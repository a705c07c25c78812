"""The cores that can be modelled: each one's identity, pipeline, caches and known error."""

import re
from typing import NamedTuple

from convbench.cycles import pipelines
from convbench.errors import CommandError

CACHE_LINE_BYTES = 64


class Cache(NamedTuple):
    name: str
    size_bytes: int
    way_count: int
    refill_bytes_per_cycle: float  # to and from the next level, for one core

    @property
    def set_count(self) -> int:
        return self.size_bytes // self.way_count // CACHE_LINE_BYTES


class Accuracy(NamedTuple):
    """Against hardware timings, in percent: see docs/figures.md."""

    median_error: float
    p90_error: float
    faster_kernel_picked: float


_ACCURACIES = {
    "cortex-a510": Accuracy(4.0, 13.0, 97.5),
    "cortex-a710": Accuracy(1.4, 14.0, 97.5),
    "cortex-a720": Accuracy(1.2, 7.2, 98.7),
    "cortex-a725": Accuracy(1.4, 8.7, 98.4),
    "cortex-x1": Accuracy(4.0, 12.3, 98.0),
    "c1-ultra": Accuracy(5.7, 14.7, 98.4),
    "oryon": Accuracy(6.0, 18.3, 96.4),
    "oryon-v3": Accuracy(6.1, 17.5, 97.3),
    "neoverse-n1": Accuracy(3.8, 11.3, 98.3),
    "neoverse-v2": Accuracy(4.0, 11.2, 98.2),
}


class Core(NamedTuple):
    name: str
    midr: int
    qemu_cpu: str  # with the core's NEON and SME features
    pipeline: pipelines.Pipeline
    caches: tuple[Cache, ...]

    @property
    def accuracy(self) -> Accuracy | None:
        return _ACCURACIES.get(self.name)

    @property
    def has_dot_product(self) -> bool:
        return self.has_i8mm or self.qemu_cpu == _ARMV82

    @property
    def has_i8mm(self) -> bool:
        return self.qemu_cpu in (_WITH_I8MM, _WITH_SME)

    @property
    def level_names(self) -> list[str]:
        return [*(cache.name for cache in self.caches), "dram"]

    def describe_accuracy(self) -> str:
        if self.accuracy is None:
            return f"{self.name} is unvalidated: its model was checked against no hardware timings."
        median, p90, picked = self.accuracy
        return (
            f"Known error on {self.name}, for GEMM kernels in L1: median {median:g}%, 90th "
            f"percentile {p90:g}%; the faster of two kernels is picked {picked:g}% of the time."
        )


def _create_caches(l1_kib: int, l2_kib: int, l3_mib: int, l2_bandwidth: int) -> tuple[Cache, ...]:
    """Arm's associativities. L3 has half of L2's bandwidth and DRAM a quarter, up to 6 bytes a
    cycle."""
    return (
        Cache("l1", l1_kib << 10, 4, l2_bandwidth),
        Cache("l2", l2_kib << 10, 8, l2_bandwidth / 2),
        Cache("l3", l3_mib << 20, 16, min(l2_bandwidth / 4, 6)),
    )


_ARMV82 = "neoverse-n1"
_WITH_I8MM = "max,sve=off,pauth=off,sme=off"
# qemu has no SME without SVE.
_WITH_SME = "max,sve128=on,pauth=off,sme-default-vector-length=64,sme_fa64=off"

# Cache sizes are configurable: these are usual in phones, and in Graviton 2, 3 and 4 for Neoverse.
_A53_CACHES = (Cache("l1", 32 << 10, 4, 8), Cache("l2", 512 << 10, 16, 3))
_A55_CACHES = _create_caches(32, 128, 2, 16)
_A510_CACHES = _create_caches(32, 256, 4, 16)
_A76_CACHES = _create_caches(64, 256, 2, 32)
_A78_CACHES = _create_caches(32, 512, 4, 32)
_A710_CACHES = _create_caches(32, 512, 8, 32)
_A725_CACHES = _create_caches(64, 512, 8, 32)
_X1_CACHES = _create_caches(64, 1024, 4, 32)
_X2_CACHES = _create_caches(64, 1024, 8, 32)
_X4_CACHES = _create_caches(64, 2048, 8, 32)
_N1_CACHES = _create_caches(64, 1024, 32, 32)
_V2_CACHES = _create_caches(64, 2048, 32, 32)
_C1_ULTRA_CACHES = _create_caches(128, 2048, 16, 64)
_ORYON_CACHES = (Cache("l1", 96 << 10, 6, 32), Cache("l2", 12 << 20, 12, 8))

CORES = {
    core.name: core
    for core in (
        Core("cortex-a53", 0x410FD034, "cortex-a53", pipelines.CORTEX_A53, _A53_CACHES),
        Core("cortex-a55", 0x412FD050, _ARMV82, pipelines.CORTEX_A55, _A55_CACHES),
        Core("cortex-a510", 0x411FD461, _WITH_I8MM, pipelines.CORTEX_A510, _A510_CACHES),
        Core("cortex-a520", 0x410FD801, _WITH_I8MM, pipelines.CORTEX_A520, _A510_CACHES),
        Core("cortex-a76", 0x414FD0B0, _ARMV82, pipelines.NEOVERSE_N1, _A76_CACHES),
        Core("cortex-a77", 0x411FD0D0, _ARMV82, pipelines.CORTEX_A77, _A76_CACHES),
        Core("cortex-a78", 0x411FD410, _ARMV82, pipelines.CORTEX_A78, _A78_CACHES),
        Core("cortex-a710", 0x412FD470, _WITH_I8MM, pipelines.CORTEX_A710, _A710_CACHES),
        Core("cortex-a715", 0x411FD4D0, _WITH_I8MM, pipelines.CORTEX_A720, _A710_CACHES),
        Core("cortex-a720", 0x410FD811, _WITH_I8MM, pipelines.CORTEX_A720, _A725_CACHES),
        Core("cortex-a725", 0x410FD871, _WITH_I8MM, pipelines.CORTEX_A725, _A725_CACHES),
        Core("cortex-x1", 0x411FD440, _ARMV82, pipelines.CORTEX_X1, _X1_CACHES),
        Core("cortex-x2", 0x412FD480, _WITH_I8MM, pipelines.CORTEX_X2, _X2_CACHES),
        Core("cortex-x3", 0x411FD4E0, _WITH_I8MM, pipelines.NEOVERSE_V2, _X2_CACHES),
        Core("cortex-x4", 0x410FD821, _WITH_I8MM, pipelines.CORTEX_X4, _X4_CACHES),
        Core("cortex-x925", 0x410FD851, _WITH_I8MM, pipelines.C1_ULTRA, _X4_CACHES),
        Core("c1-nano", 0x410FD8A0, _WITH_SME, pipelines.CORTEX_A520, _A510_CACHES),
        Core("c1-pro", 0x410FD8B0, _WITH_SME, pipelines.CORTEX_A725, _A725_CACHES),
        Core("c1-premium", 0x410FD900, _WITH_SME, pipelines.CORTEX_X4, _X2_CACHES),
        Core("c1-ultra", 0x410FD8C0, _WITH_SME, pipelines.C1_ULTRA, _C1_ULTRA_CACHES),
        Core("oryon", 0x513F0014, _WITH_I8MM, pipelines.ORYON, _ORYON_CACHES),
        Core("oryon-v3", 0x512F0020, _WITH_SME, pipelines.ORYON_V3, _ORYON_CACHES),
        Core("neoverse-n1", 0x414FD0C1, _ARMV82, pipelines.NEOVERSE_N1, _N1_CACHES),
        Core("neoverse-n2", 0x410FD493, _WITH_I8MM, pipelines.CORTEX_A710, _N1_CACHES),
        Core("neoverse-v1", 0x411FD401, _WITH_I8MM, pipelines.CORTEX_X1, _N1_CACHES),
        Core("neoverse-v2", 0x410FD4F1, _WITH_I8MM, pipelines.NEOVERSE_V2, _V2_CACHES),
    )
}


def _normalise_name(name: str) -> str:
    return re.sub(
        r"^(arm|qualcomm)?(cortex|neoverse|lumex)?", "", re.sub("[^a-z0-9]", "", name.lower())
    )


def find_core(name: str) -> Core:
    """Ignores case, punctuation and the vendor's prefixes, as in "Arm Cortex-X4" and "n1"."""
    for core in CORES.values():
        if _normalise_name(core.name) == _normalise_name(name):
            return core
    raise CommandError(f"no model of a core '{name}'; the choices are {', '.join(CORES)}")
