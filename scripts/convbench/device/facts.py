"""What a device tells about itself. Whatever it does not tell is left out."""

import re
from typing import Any

from convbench.device.adb import Adb

Facts = dict[str, Any]

# The first property that is set counts.
_PROPERTIES = {
    "manufacturer": ["ro.product.manufacturer"],
    "model": ["ro.product.model"],
    "soc": ["ro.soc.model", "ro.hardware.chipname", "ro.board.platform"],
    "soc_manufacturer": ["ro.soc.manufacturer"],
    "android": ["ro.build.version.release"],
    "os_build": ["ro.build.fingerprint"],
}
_IDENTITY = "getprop | grep -F '[ro.'; echo kernel=$(uname -r); echo page=$(getconf PAGESIZE)"
_STATE = """dumpsys battery | grep -E ' (powered|level|temperature):'
dumpsys power | grep -E 'mWakefulness=|SettingBatterySaverEnabled='
dumpsys thermalservice"""
_SENSOR_CPU, _SENSOR_UNKNOWN = "0", "-1"  # of android.os.Temperature
_MAX_CELSIUS = 150  # a sensor that is off reads far out of range
_THERMAL = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")


async def read_identity(adb: Adb) -> Facts:
    text = (await adb.run_shell(_IDENTITY)).stdout
    properties = dict(re.findall(r"(?m)^\[(.+?)\]: \[(.+)\]$", text))
    facts: Facts = {"serial": adb.device.serial}
    for fact, names in _PROPERTIES.items():
        if values := [properties[name] for name in names if name in properties]:
            facts[fact] = values[0]
    if kernel := _search(r"^kernel=(.+)", text):
        facts["kernel"] = kernel
    if page := _search(r"^page=(\d+)", text):
        facts["page_bytes"] = int(page)
    return facts


async def read_state(adb: Adb) -> Facts:
    text = (await adb.run_shell(_STATE)).stdout
    facts: Facts = {}
    if supplies := re.findall(r"powered: (true|false)", text):
        facts["charging"] = "true" in supplies
    if level := _search(r"^\s*level: (\d+)", text):
        facts["battery_percent"] = int(level)
    if tenths := _search(r"^\s*temperature: (-?\d+)", text):
        facts["battery_celsius"] = int(tenths) / 10
    if saver := _search(r"SettingBatterySaverEnabled=(\w+)", text):
        facts["battery_saver"] = saver == "true"
    if wakefulness := _search(r"mWakefulness=([A-Za-z]+)", text):
        facts["screen"] = "on" if wakefulness in ("Awake", "Dreaming") else "off"
    if status := _search(r"Thermal Status: ([0-6])$", text):
        facts["thermal_status"] = _THERMAL[int(status)]
    if temperatures := _parse_cpu_temperatures(text):
        facts["cpu_celsius"] = max(temperatures)
    return facts


def _parse_cpu_temperatures(text: str) -> list[float]:
    """From the Thermal HAL's current readings; the cached ones before them may be hours old."""
    section = _search(r"^Current temperatures from HAL:\n((?:[ \t].*\n?)*)", text) or ""
    sensors = re.findall(r"mValue=(\d+\.?\d*), mType=(-?\d+), mName=([^,]*)", section)
    return [
        float(value)
        for value, kind, name in sensors
        if (kind == _SENSOR_CPU or (kind == _SENSOR_UNKNOWN and "cpu" in name.lower()))
        and 0 < float(value) <= _MAX_CELSIUS
    ]


def add_temperatures(context: dict[str, Any], before: Facts, after: Facts) -> None:
    """Fills in the temperature of cores for which SELinux hid the thermal zones."""
    values = [facts["cpu_celsius"] for facts in (before, after) if "cpu_celsius" in facts]
    for core in context.get("cores", []):
        if values and "conditions" in core and "celsius" not in core["conditions"]:
            core["conditions"] |= {
                "celsius": {"min": min(values), "max": max(values)},
                "sensor": "dumpsys thermalservice",
            }


def format_summary(facts: Facts, now: Facts) -> str:
    forms = {
        "model": "{}",
        "soc": "{}",
        "android": "Android {}",
        "kernel": "Linux {}",
        "battery_percent": "battery {}%",
        "screen": "screen {}",
        "cpu_celsius": "CPU {:.0f} C",
        "thermal_status": "thermal status {}",
    }
    known = facts | now
    parts = [form.format(known[name]) for name, form in forms.items() if name in known]
    return ", ".join(parts + ["charging"] * now.get("charging", False))


def get_warnings(before: Facts, after: Facts) -> list[str]:
    """What may have slowed the run, a line each."""
    lines = []
    start, end = (facts.get("thermal_status", "none") for facts in (before, after))
    if {start, end} != {"none"}:
        lines.append(f"the device was hot: thermal status {start} before the run, {end} after it")
    if before.get("battery_saver") or after.get("battery_saver"):
        lines.append("battery saver was on, which may cap the cores' speed")
    changes = {"screen": "the screen went on or off", "charging": "charging began or ended"}
    for name, change in changes.items():
        if name in before and name in after and before[name] != after[name]:
            lines.append(f"{change} during the run, which may change the cores' speed")
    return lines


def _search(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None
