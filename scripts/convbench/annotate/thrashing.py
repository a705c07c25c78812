"""Finds accesses that thrash the L1 data cache."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from convbench.annotate.operation import Operation
from convbench.annotate.results import Finding
from convbench.cycles.results import MissRun

_MIN_FETCH_COUNT = 16
_MIN_ACCESS_SHARE = 0.05  # of the loop's accesses
_MIN_TRAFFIC_RATIO = 2  # bytes fetched for each byte used
_MAX_CONFLICT_SET_SHARE = 1 / 8


class CacheGeometry(NamedTuple):
    size_bytes: int
    way_count: int
    line_bytes: int = 64

    @property
    def set_count(self) -> int:
        return self.size_bytes // self.way_count // self.line_bytes

    def count_reached_sets(self, stride_bytes: int) -> int:
        span_bytes = self.set_count * self.line_bytes
        return span_bytes // max(math.gcd(stride_bytes, span_bytes), self.line_bytes)

    def is_conflicting(self, run: MissRun) -> bool:
        """Whether `run` maps to a few sets and evicts its own lines from them. No line is then
        left for the next pass, even if this one uses all of its bytes."""
        reached_count = self.count_reached_sets(run.stride_bytes)
        return (
            reached_count <= _MAX_CONFLICT_SET_SHARE * self.set_count
            and run.line_count > reached_count * self.way_count
        )


class TracedAccess(NamedTuple):
    offset: int  # of the instruction
    address: int
    size_bytes: int


def read_l1_geometry(cpu: int) -> CacheGeometry:
    """Many Arm kernels do not describe their caches, and get the usual size."""
    directory = Path(f"/sys/devices/system/cpu/cpu{cpu}/cache/index0")
    names = ("number_of_sets", "ways_of_associativity", "coherency_line_size")
    try:
        set_count, way_count, line_bytes = (int((directory / name).read_text()) for name in names)
    except OSError:
        return CacheGeometry(64 << 10, 4)
    return CacheGeometry(set_count * way_count * line_bytes, way_count, line_bytes)


@dataclass
class _ResidentLine:
    fetch: TracedAccess
    is_refetch: bool  # it was evicted while half of the cache was older
    used_bytes: int = 0  # a bit for each
    last_use: int = 0  # the number of fetches until then


def _find_longest_run(addresses: Iterable[int]) -> MissRun:
    strides = groupby(second - first for first, second in pairwise(addresses))
    runs = (MissRun(len(list(steps)) + 1, abs(stride_bytes)) for stride_bytes, steps in strides)
    return max(runs, default=MissRun())


def _find_wasted_fetches(
    accesses: Iterable[TracedAccess], cache: CacheGeometry
) -> tuple[list[TracedAccess], Counter[int]]:
    """Simulates an LRU cache. A fetch is wasted if it is a refetch, if half of its line is evicted
    unused, or if its instruction has a conflicting stride. Also returns the number of accesses by
    offset, without the fetches of lines that are still resident, since those are undecided."""
    line_count = cache.size_bytes // cache.line_bytes
    sets: dict[int, dict[int, _ResidentLine]] = defaultdict(dict)
    was_evicted_early: dict[int, bool] = {}
    evicted: list[_ResidentLine] = []
    fetched_addresses: dict[int, list[int]] = defaultdict(list)  # by offset
    access_counts: Counter[int] = Counter()
    fetch_count = 0
    for access in accesses:
        access_counts[access.offset] += 1
        number, first_byte = divmod(access.address, cache.line_bytes)
        lines = sets[number % cache.set_count]
        if not (line := lines.pop(number, None)):
            line = _ResidentLine(access, was_evicted_early.get(number, False))
            fetched_addresses[access.offset].append(access.address)
            fetch_count += 1
        line.used_bytes |= ((1 << access.size_bytes) - 1) << first_byte
        line.last_use = fetch_count
        lines[number] = line
        if len(lines) > cache.way_count:
            victim = lines.pop(victim_number := next(iter(lines)))
            was_evicted_early[victim_number] = fetch_count - victim.last_use < line_count / 2
            evicted.append(victim)
    conflicting_offsets = {
        offset
        for offset, addresses in fetched_addresses.items()
        if cache.is_conflicting(_find_longest_run(addresses))
    }
    wasted = [
        line.fetch
        for line in evicted
        if line.is_refetch
        or line.used_bytes.bit_count() * _MIN_TRAFFIC_RATIO <= cache.line_bytes
        or line.fetch.offset in conflicting_offsets
    ]
    access_counts.subtract(line.fetch.offset for lines in sets.values() for line in lines.values())
    return wasted, access_counts


def has_sparse_accesses(accesses: Iterable[TracedAccess], cache: CacheGeometry) -> bool:
    """Whether many lines are hardly used. Only a trace that overflows the cache shows whether they
    are evicted before the loop returns to them."""
    accessed_bytes: Counter[int] = Counter()
    for access in accesses:
        accessed_bytes[access.address // cache.line_bytes] += access.size_bytes
    sparse = [
        size for size in accessed_bytes.values() if size * _MIN_TRAFFIC_RATIO <= cache.line_bytes
    ]
    return len(sparse) >= max(_MIN_FETCH_COUNT, len(accessed_bytes) / 5)


def _create_finding(
    offsets: Iterable[int], stride_bytes: int | None, miss_share: float, cache: CacheGeometry
) -> Finding:
    stride = f"a stride of {stride_bytes} bytes" if stride_bytes else "a stride"
    reached_count = cache.count_reached_sets(stride_bytes) if stride_bytes else cache.set_count
    cause = (
        f"it maps to {reached_count} of the {cache.set_count} sets"
        if reached_count < cache.set_count
        else "lines are evicted before they are used up"
    )
    message = (
        f"{stride} thrashes L1 ({cache.size_bytes >> 10} KB, {cache.way_count} ways): {cause}, and "
        f"{miss_share:.0%} of the loop's accesses miss; pack, pad or block the data"
    )
    return Finding("l1_thrashing", message, tuple(sorted(offsets)))


def find_traced_thrashing(accesses: Iterable[TracedAccess], cache: CacheGeometry) -> list[Finding]:
    """`accesses` are those of consecutive iterations of one loop."""
    wasted, access_counts = _find_wasted_fetches(accesses, cache)
    wasted_counts = Counter(access.offset for access in wasted)
    offsets = {each for each, number in wasted_counts.items() if 2 * number >= access_counts[each]}
    fetches = sorted(
        (each for each in wasted if each.offset in offsets), key=lambda each: each.offset
    )
    share = len(fetches) / max(access_counts.total(), 1)
    if len(fetches) < _MIN_FETCH_COUNT or share < _MIN_ACCESS_SHARE:
        return []
    strides = Counter(abs(second.address - first.address) for first, second in pairwise(fetches))
    stride_bytes = strides.most_common(1)[0][0]
    return [_create_finding(offsets, stride_bytes, share, cache)]


def find_counted_thrashing(
    body: Mapping[int, Operation],
    misses: Mapping[int, float],
    runs: Mapping[int, MissRun],
    cache: CacheGeometry,
) -> list[Finding]:
    """`misses` has the L1 misses of an iteration and `runs` the longest run of them, by offset. In
    an unrolled sequential stream one load may take every miss, so the accesses through one base
    register are judged together."""
    streams: dict[str | None, list[int]] = defaultdict(list)
    for offset, operation in body.items():
        if operation.accesses:
            streams[operation.accesses[0].base].append(offset)
    offsets = []
    for stream in streams.values():
        used_bytes = sum(body[offset].accesses[0].size_bytes for offset in stream)
        fetched_bytes = sum(misses[offset] for offset in stream) * cache.line_bytes
        is_sparse = fetched_bytes >= 0.9 * _MIN_TRAFFIC_RATIO * used_bytes
        offsets += [
            offset
            for offset in stream
            if misses[offset] and (is_sparse or cache.is_conflicting(runs[offset]))
        ]
    share = sum(misses[offset] for offset in offsets) / max(sum(map(len, streams.values())), 1)
    if share < _MIN_ACCESS_SHARE:
        return []
    run = max(runs[offset] for offset in offsets)
    stride_bytes = run.stride_bytes if run.line_count > cache.way_count else None
    return [_create_finding(offsets, stride_bytes, share, cache)]
