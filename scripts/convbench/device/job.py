"""What to put on a device and what to start there. It is the same for every device."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from convbench.arguments import (
    FILE_OPTIONS,
    OUTPUT_OPTIONS,
    PLUGIN_OPTIONS,
    XNNPACK_OPTIONS,
    Argument,
    get_size_options,
    split_weight_order,
)
from convbench.bundle import archive
from convbench.bundle.assemble import assemble, refuse_build_options, source_tree
from convbench.cross.cache import fingerprint
from convbench.device.resume import write_device_copy
from convbench.errors import CommandError
from convbench.files import output_path, refuse_overwriting
from convbench.importer.delegate import import_model, needs_import
from convbench.locations import is_source
from convbench.report_io import read_report
from convbench.report_io.model import Report

_ELF_MAGIC = b"\x7fELF"
_EM_AARCH64 = (183).to_bytes(2, "little")
_READY_BUNDLE = (
    ", or give --bundle FILE, made by `convbench bundle` elsewhere or taken from a release"
)


class Job:
    """Builds, unpacks and imports whatever the command line needs, into the directory `work`."""

    def __init__(self, args: argparse.Namespace, arguments: Sequence[Argument], work: Path) -> None:
        self._args = args
        self._work = work
        self.command: str = args.command
        self.files: dict[str, Path] = {}  # by their path on the device
        self.names: dict[str, str] = {}  # what the user calls a path on the device
        self.library_directories: list[str] = []
        self.output: Path | None = None
        self.options: list[str] = []
        self.resumed_report: Report | None = None
        self._sizes = get_size_options(arguments)
        device_values: dict[str, str] = {}
        operands = []
        for argument in arguments:
            if argument.option is None:
                operands.append(Path(str(argument.value)))
            elif argument.option in OUTPUT_OPTIONS:
                self.output = output_path(str(argument.value))
            elif argument.option == "--resume":
                self.resumed_report = read_report(Path(str(argument.value)))
            elif argument.option != "--progress":
                translated = self._translate_argument(argument)
                self.options += translated.to_argv()
                if argument.option in FILE_OPTIONS:
                    device_values[str(argument.value)] = str(translated.value)
        self.json_requested = Argument("--json", None) in arguments
        self.progress_requested = Argument("--progress", None) in arguments

        if self.output:
            refuse_overwriting(self.output, [*map(Path, self.names.values()), *operands])
        if report := self.resumed_report:  # -o may name it
            write_device_copy(report, device_values, work / "resume/report.json")
            self.options += ["--resume", self._add_file(report.path, work / "resume/report.json")]
        if operands and args.command != "ab":
            raise CommandError(f"`{args.command}` takes options only, not '{operands[0]}'")
        if len(operands) not in (0, 2):
            raise CommandError("`ab` takes two builds, the base and the new one, or none")
        if args.bundle:
            refuse_build_options(args)
        self.start, starts = self._install_programs(operands)
        self.sides = list(zip(operands, starts, strict=True))

    def _translate_argument(self, argument: Argument) -> Argument:
        option, value = argument
        if value is None:
            return argument
        if option in XNNPACK_OPTIONS:
            raise CommandError(
                f"{option} needs a compiler, which a device lacks: make a bundle for each side "
                "with `convbench bundle --xnnpack PREFIX`, and give both to `device ab`"
            )
        order, name = split_weight_order(argument)
        path = Path(name)
        # A built-in model's name is no file; a mistyped file must not pass for one.
        names_file = path.is_file() or path.name != name or path.suffix == ".json"
        if option == "--model" and needs_import(path):
            return Argument(
                option, self._add_network(path, import_model(path, self._sizes, self._work))
            )
        if option == "--model" and names_file:
            return Argument(option, self._add_network(path, path))
        if option in PLUGIN_OPTIONS:
            _require_aarch64(path)
        if option in FILE_OPTIONS:
            return Argument(option, order + self._add_file(path, path))
        return argument

    def _add_file(self, named: Path, content: Path) -> str:
        """A file keeps its name, and its path on the device from one run to the next."""
        _read_header(content)
        target = f"{self._args.dir}/files/{fingerprint(named.resolve())}/{content.name}"
        self.files[target] = content
        self.names[target] = str(named)
        return target

    def _add_network(self, named: Path, content: Path) -> str:
        """The weights go beside the network file, whose copy names them there."""
        target = self._add_file(named, content)
        try:
            network = json.loads(content.read_bytes())
        except (ValueError, RecursionError):
            return target  # the executable names the fault
        relative = network.get("weights") if isinstance(network, dict) else None
        if not isinstance(relative, str) or network.get("whole") is not True:
            return target
        weights = content.resolve().parent / relative
        _read_header(weights)
        weights_target = f"{target.rpartition('/')[0]}/{weights.name}"
        self.files[weights_target] = weights
        self.names[weights_target] = str(weights)
        if relative != weights.name:
            self.files[target] = self._work / content.name
            self.files[target].write_text(json.dumps(network | {"weights": weights.name}))
        return target

    def _install_programs(
        self, builds: Sequence[Path]
    ) -> tuple[Sequence[str], list[Sequence[str]]]:
        """The commands that start the executable itself, and each side of `ab`."""
        slots = dict(zip(("side-a", "side-b"), builds, strict=False))
        directories = {
            slot: self._install(slot, self._get_bundle(build, slot))
            for slot, build in slots.items()
            if build.is_dir() or not _read_header(build).startswith(_ELF_MAGIC)
        }
        for slot in slots.keys() - directories.keys():
            _require_aarch64(slots[slot])

        if self._args.bundle:
            main = self._install("bundle", archive.open_bundle(self._args.bundle))
        elif "side-b" in directories:
            main = directories["side-b"]
        else:
            source = source_tree(self._args, _READY_BUNDLE)
            main = self._install("bundle", assemble(source, self._args, self._work / "bundle"))

        def command(directory: str, executable: str = "") -> Sequence[str]:
            return archive.get_start_command(
                directory, executable or f"{directory}/{archive.EXECUTABLE}"
            )

        return command(main), [
            command(directories[slot])
            if slot in directories
            else command(main, self._add_file(build, build))
            for slot, build in slots.items()
        ]

    def _get_bundle(self, build: Path, slot: str) -> archive.Bundle:
        if is_source(build):
            return assemble(build, self._args, self._work / slot)
        return archive.open_bundle(build)

    def _install(self, slot: str, bundle: archive.Bundle) -> str:
        directory = f"{self._args.dir}/{slot}"
        for name in filter(archive.is_program, bundle.manifest["files"]):
            self.files[f"{directory}/{name}"] = bundle.directory / name
        self.library_directories.append(f"{directory}/{archive.LIBRARIES}")
        for library in self._args.library:
            _require_aarch64(library)
            self.files[f"{directory}/{archive.LIBRARIES}/{library.name}"] = library
        return directory


def _read_header(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise CommandError(f"cannot send {path} to the device: it is not a regular file")
    try:
        with path.open("rb") as file:
            return file.read(20)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error


def _require_aarch64(path: Path) -> None:
    header = _read_header(path)
    if not header.startswith(_ELF_MAGIC) or header[18:20] != _EM_AARCH64:
        raise CommandError(f"{path} is not built for AArch64 Linux, which the device needs")
