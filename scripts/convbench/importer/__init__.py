"""`convbench import`: a model's operators are read, fused, and written as a network file."""

import argparse
import re
import sys
from pathlib import Path

from convbench import files, libraries
from convbench.errors import CommandError, Status

LARGEST_SIDE = 1 << 20


def parse_sizes(text: str, form: str, counts: range) -> tuple[int, ...]:
    parts = [part.strip() for part in text.lower().split("x")]
    if len(parts) in counts and all(re.fullmatch(r"[0-9]{1,7}", part) for part in parts):
        numbers = tuple(map(int, parts))
        if all(1 <= number <= LARGEST_SIDE for number in numbers):
            return numbers
    raise argparse.ArgumentTypeError(f"'{text}' is not {form}, from 1 to {LARGEST_SIDE}")


def parse_batch(text: str) -> int:
    return parse_sizes(text, "a number", range(1, 2))[0]


def parse_resolution(text: str) -> tuple[int, int]:
    sides = parse_sizes(text, "HxW with each side", range(1, 3))
    return sides[0], sides[-1]


def parse_named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    return name, parse_sizes(shape, "a shape such as 1x3x224x224, with each side", range(1, 9))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an ONNX or TFLite file")
    add(
        "-o",
        "--output",
        type=files.output_path,
        default=files.STDOUT,
        metavar="FILE",
        help="the network file, with the weights beside it (default: stdout, without weights)",
    )
    add(
        "--batch",
        type=parse_batch,
        metavar="N",
        help="images at a time (default: the model's, or 1)",
    )
    add("--resolution", type=parse_resolution, metavar="HxW", help="the image's height and width")
    add(
        "--shape",
        type=parse_named_shape,
        action="append",
        default=[],
        metavar="INPUT=DxD...",
        help="the whole shape of one input, in the model's order of axes; may be repeated",
    )
    add("--name", metavar="TEXT", help="the network's name in reports (default: the file's)")


def detect_format(path: Path) -> str:
    """Returns the name of the library that reads the model."""
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise CommandError("it is empty")
    if head.startswith(b"version https://git-lfs"):
        raise CommandError("it is a Git LFS pointer, not the model; `git lfs pull` fetches that")
    return "tflite" if head[4:8] == b"TFL3" else "onnx"


def run(args: argparse.Namespace) -> int:
    files.refuse_overwriting(args.output, [args.model])
    try:
        model_format = detect_format(args.model)
        libraries.require(model_format)
        from convbench.importer import pipeline, sizes

        input_sizes = sizes.Sizes(args.resolution, dict(args.shape), args.batch)
        name = args.name or args.model.stem
        network = pipeline.convert_model(args.model, model_format, input_sizes, name)
    except CommandError as error:
        raise CommandError(f"cannot import {args.model}: {error}", error.status) from error
    print(pipeline.write_network(network, args.output), file=sys.stderr)
    return Status.OK
