"""`device ab --resume`: the earlier report, whose samples the run on the device extends."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from convbench.errors import CommandError
from convbench.files import read_json, write_json
from convbench.report_io.device import Device, read_properties
from convbench.report_io.fields import Fields
from convbench.report_io.model import Report


def write_device_copy(report: Report, device_values: Mapping[str, str], path: Path) -> None:
    """The executable compares the report's options with its own, so the copy at `path` has the
    values that are sent: `device_values` maps the host's to them."""
    document = read_json(report.path)
    options = report.context.get_object("options").values
    document["context"]["options"] = {
        key: device_values.get(value, value) if isinstance(value, str) else value
        for key, value in options.items()
    }
    write_json(path, document)


def check_same_device(report: Report, device_facts: dict[str, Any]) -> None:
    """The executable compares only the CPU's name, which two phones may share."""
    properties = read_properties(Fields({"device": device_facts}, report.path, "the device"))
    if difference := report.device.find_difference(Device("", report.figures, properties)):
        raise CommandError(
            f"cannot resume from {report.path}: it is from another device "
            f"({difference.what}: {difference.base} against {difference.new})"
        )
