"""The one definition of a device, for `compare`, the history page and the nightly baseline."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from convbench.report_io.fields import Fields, is_number

# Google Benchmark has scaled sysfs's KiB figure by each of these, depending on its version.
CACHE_SIZE_UNITS = (1000, 1024, 1000 * 1000, 1000 * 1024)
CLOCK_TOLERANCE = 0.01  # without cpufreq, the rate is an estimate
# A wireless adb serial changes with each connection, so it identifies nothing.
NETWORK_SERIAL = re.compile(r":\d+$|\._adb")


class Difference(NamedTuple):
    what: str
    base: str
    new: str


def get_sizes_kib(size: int) -> set[int]:
    """Returns the sizes in KiB that a reported cache `size` can stand for."""
    return {size // unit for unit in CACHE_SIZE_UNITS if size % unit == 0} or {size}


def are_same_caches(first: list[int], second: list[int]) -> bool:
    return len(first) == len(second) and all(
        get_sizes_kib(one) & get_sizes_kib(other) for one, other in zip(first, second, strict=True)
    )


@dataclass
class Device:
    """What produced a report's times.

    The host name is no part of the identity: CI machines of one kind get a new name for each job,
    and phones are all `localhost`. The clock rate only replaces missing cache sizes, because on x86
    it follows frequency scaling. Phones list no sizes, and state the first core's maximum rate.
    """

    name: str  # for display only
    figures: str = "measured"
    properties: dict[str, str] = field(default_factory=dict)
    cpu_count: int | None = None
    cache_sizes: list[int] = field(default_factory=list)
    clock_mhz: float | None = None  # only for other programs' files, which do not name the CPU

    def find_difference(self, new: "Device") -> Difference | None:
        """Returns the first property that both devices state and that differs, or None."""
        if self.figures != new.figures:
            return Difference("figures", self.figures, new.figures)
        for key, value in self.properties.items():
            if new.properties.get(key, value) != value:
                return Difference(key, value, new.properties[key])
        # One CPU model is rented with many core counts, so the count only replaces a missing name.
        are_named = "CPU" in self.properties and "CPU" in new.properties
        if not are_named and self.cpu_count and new.cpu_count not in (None, self.cpu_count):
            return Difference("CPU count", str(self.cpu_count), str(new.cpu_count))
        sizes = self.cache_sizes, new.cache_sizes
        if all(sizes) and not are_same_caches(*sizes):
            return Difference("cache sizes", *("/".join(map(str, each)) for each in sizes))
        rates = self.clock_mhz or 0, new.clock_mhz or 0
        if not all(sizes) and all(rates) and max(rates) > (1 + CLOCK_TOLERANCE) * min(rates):
            return Difference("clock rate", *(f"{rate:g} MHz" for rate in rates))
        return None


def read_properties(context: Fields) -> dict[str, str]:
    serial = context.get_nested("device", "serial")
    is_modelled = context.values.get("figures") == "modelled"
    properties = {
        "CPU": context.get_nested("cpu", "name"),
        "architecture": context.get_nested("cpu", "architecture"),
        **{
            f"{core.get_text('cluster', '')} core": core.values.get("core")
            for core in context.get_rows("cores")
        },
        "cycle model": context.values.get("cycle_model_version", 1) if is_modelled else None,
        "connection": "adb" if "device" in context.values else "local",
        "model": context.get_nested("device", "model"),
        "serial": None if NETWORK_SERIAL.search(str(serial)) else serial,
    }
    return {key: str(value) for key, value in properties.items() if value}


def read_device(context: Fields, is_own: bool) -> Device:
    figures = context.get_text("figures", "measured") if is_own else "measured"
    properties = read_properties(context) if is_own else {}
    name = properties.get("model") or properties.get("CPU") or context.values.get("host_name")
    name = str(name or "an unknown machine")
    details = [properties["serial"]] if "serial" in properties else []
    details += [figures] if figures != "measured" else []
    cpu_count = context.values.get("num_cpus", 0)
    caches = [] if figures == "modelled" else context.get_rows("caches")
    sizes = (cache.values.get("size", 0) for cache in caches)
    # A file without the key is from a version that never listed caches.
    clock_mhz = (
        None if is_own or "caches" not in context.values else context.values.get("mhz_per_cpu")
    )
    return Device(
        f"{name} ({', '.join(details)})" if details else name,
        figures,
        properties,
        int(cpu_count) if is_number(cpu_count) and cpu_count >= 1 else None,
        [int(size) for size in sizes if is_number(size) and size >= 1],
        clock_mhz if is_number(clock_mhz) else None,
    )
