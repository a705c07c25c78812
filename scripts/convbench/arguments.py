"""Parses the options that `device` and `cycles` forward to an AArch64 executable.

That executable cannot run on the host, so this module holds all that the host must know about its
options. A test compares these sets with its --help.
"""

import argparse
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from convbench.errors import CommandError

SWITCHES = ("--progress", "--json", "--help", "-h")  # every other option takes a value
OUTPUT_OPTIONS = ("-o", "--output")
INPUT_SIZE_OPTIONS = ("--batch", "--resolution")
PLUGIN_OPTIONS = ("--plugin", "--base-plugin", "--new-plugin")
FILE_OPTIONS = (*PLUGIN_OPTIONS, "--input", "--weights", "--bias", "--expected")
XNNPACK_OPTIONS = ("--base-xnnpack", "--new-xnnpack")
WEIGHT_ORDERS = ("ohwi:", "oihw:")  # optional prefixes of the value of --weights


class Argument(NamedTuple):
    option: str | None  # None for an operand
    value: str | None  # None for a switch

    def to_argv(self) -> list[str]:
        if self.option and self.value and self.value.startswith("-"):
            return [f"{self.option}={self.value}"]
        return [part for part in self if part is not None]


def parse_arguments(argv: Sequence[str], switches: Collection[str]) -> list[Argument]:
    """Pairs each option with its value, so that no value is ever taken for an option."""
    arguments = []
    remaining = iter(argv)
    for text in remaining:
        if text == "--":
            arguments += [Argument(None, operand) for operand in remaining]
        elif text == "-" or not text.startswith("-"):
            arguments.append(Argument(None, text))
        elif text in switches:
            arguments.append(Argument(text, None))
        elif text.startswith("--") and "=" in text:
            arguments.append(Argument(*text.split("=", 1)))
        elif not text.startswith("--") and len(text) > 2:
            arguments.append(Argument(text[:2], text[2:].removeprefix("=")))
        elif not (value := next(remaining, "--")).startswith("--"):
            arguments.append(Argument(text, value))
        else:
            raise CommandError(f"{text} is not an option here, or needs a value")
    return arguments


def format_arguments(arguments: Iterable[Argument]) -> list[str]:
    return [text for argument in arguments for text in argument.to_argv()]


def get_size_options(arguments: Iterable[Argument]) -> list[str]:
    """Returns the options that also apply to the import of a model."""
    return format_arguments(each for each in arguments if each.option in INPUT_SIZE_OPTIONS)


def split_weight_order(argument: Argument) -> tuple[str, str]:
    """Returns the order prefix of a file option's value, or "", and the path."""
    value = argument.value or ""
    has_order = argument.option == "--weights" and value.startswith(WEIGHT_ORDERS)
    length = value.index(":") + 1 if has_order else 0
    return value[:length], value[length:]


def split_arguments(
    parser: argparse.ArgumentParser, argv: Sequence[str]
) -> tuple[list[str], list[Argument]]:
    """Returns the options of `argv` that `parser` declares, and the arguments to forward."""
    declared = {flag: action for action in parser._actions for flag in action.option_strings}
    switches = [flag for flag, action in declared.items() if action.nargs == 0]
    arguments = parse_arguments(argv, {*SWITCHES} - declared.keys() | {*switches})
    own = format_arguments(argument for argument in arguments if argument.option in declared)
    return own, [argument for argument in arguments if argument.option not in declared]
