"""The table of commands.

A command is a module or sub-package with `add_arguments(parser)` and `run(args) -> int`. Importing
it needs only the standard library: `run` calls `libraries.require` before it imports any other.
"""

import argparse
import importlib
from types import ModuleType
from typing import NamedTuple, NoReturn

from convbench.arguments import split_arguments
from convbench.errors import CommandError


class Command(NamedTuple):
    module: str
    summary: str
    example: str
    forwards_options: bool = False  # undeclared options become `args.forwarded`
    has_trailing_options: bool = False  # the arguments after -- become `args.trailing_options`


COMMANDS = {
    "compare": Command(
        "compare",
        "Judge a paired report, or two reports; the exit status is the gate",
        "paired.json --markdown summary.md",
    ),
    "gate": Command(
        "gate.paired",
        "Build two commits and judge the second; options of `ab` go after --",
        "main HEAD --build make --plugin kernel.so -- --kind pointwise",
        has_trailing_options=True,
    ),
    "bisect": Command(
        "gate.bisection",
        "Find the commit that made a case slower or wrong; options of `ab` go after --",
        "v1.0 HEAD --build make --plugin kernel.so",
        has_trailing_options=True,
    ),
    "report": Command(
        "html", "Draw one or many reports as a self-contained page", "run.json -o run.html"
    ),
    "bundle": Command(
        "bundle", "Pack everything that a device needs into one archive", "-o bundle.tar.gz"
    ),
    "device": Command("device", "Run a command on a device, over adb", "run --kind depthwise"),
    "import": Command(
        "importer", "Turn an ONNX or TFLite model into a network file", "model.onnx -o net.json"
    ),
    "annotate": Command(
        "annotate",
        "List one case's hot loops and what slows them; takes the options of `profile` or `ab`",
        "--filter b02.depthwise",
        forwards_options=True,
    ),
    "cycles": Command(
        "cycles",
        "Model the cycles of each layer on an Arm core; cases are chosen as for `run`",
        "--core cortex-a55 --kind depthwise -o a55.json",
        forwards_options=True,
    ),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(f"{message} (see `{self.prog} --help`)")


def load(name: str) -> tuple[ModuleType, Parser]:
    command = COMMANDS[name]
    module = importlib.import_module(f"convbench.{command.module}")
    parser = Parser(
        prog=f"convbench {name}",
        description=f"{command.summary}.",
        epilog=f"example: convbench {name} {command.example}",
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    return module, parser


def parse_command(name: str, argv: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    module, parser = load(name)
    args = argparse.Namespace()
    if COMMANDS[name].forwards_options:
        argv, args.forwarded = split_arguments(parser, argv)
    if COMMANDS[name].has_trailing_options:
        argv, args.trailing_options = split_trailing_options(argv)
    return module, parser.parse_args(argv, args)


def split_trailing_options(argv: list[str]) -> tuple[list[str], list[str]]:
    index = argv.index("--") if "--" in argv else len(argv)
    return argv[:index], argv[index + 1 :]


def run_command(name: str, argv: list[str]) -> int:
    module, args = parse_command(name, argv)
    return int(module.run(args))
