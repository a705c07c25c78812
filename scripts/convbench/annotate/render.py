"""Formats annotations as text and as JSON."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from convbench.annotate.changes import LoopChange, has_code_changed, list_changes
from convbench.annotate.results import Annotation, HotLoop, LoopModel
from convbench.display import count, duration, printable, wrap_paragraph

_MAX_INNER_LINES, _MAX_OUTER_LINES = 160, 32  # a longer loop shows only its main instructions
_CONTEXT_LINES = 2
_TIE_SHARE = 0.97  # a bound this close to the greatest binds too
_MARKS = {
    "spill": "spill",
    "reload": "from the stack",
    "dependency_chain": "dependency chain",
    "l1_thrashing": "misses L1",
}


def _elide_lines(lines: Sequence[str], centres: Collection[int], indent: str) -> Iterator[str]:
    """Keeps the lines near the indices `centres`."""
    kept = {
        index + step for index in centres for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    }
    for index, line in enumerate(lines):
        if index in kept:
            yield line
        elif index == 0 or index - 1 in kept:
            yield f"{indent}..."


def _format_listing(loop: HotLoop) -> Iterator[str]:
    marks = {offset: _MARKS[each.kind] for each in loop.findings for offset in each.offsets}
    lines = [
        f"  {f'{line.share:.1%}' if line.share >= 0.0005 else '':>6} {line.offset:+#7x}  "
        + printable(
            f"{line.text:<52} <- {marks[line.offset]}" if line.offset in marks else line.text
        )
        for line in loop.lines
    ]
    max_count = _MAX_INNER_LINES if loop.is_innermost else _MAX_OUTER_LINES
    ranking = sorted(
        range(len(lines)),
        key=lambda index: (loop.lines[index].offset not in marks, -loop.lines[index].share),
    )
    centres = (
        ranking if len(lines) <= max_count else ranking[: max_count // (2 * _CONTEXT_LINES + 1)]
    )
    return _elide_lines(lines, centres, " " * 18)


def _describe_bottleneck(model: LoopModel) -> str:
    names = {
        "port": f"port {model.port}",
        "dependency": "a dependency chain",
        "memory": f"memory ({model.memory_level.upper()})",
    }
    limit = _TIE_SHARE * model.bounds[model.bottleneck]
    return " and ".join(
        names.get(name, name) for name in model.bounds if model.bounds[name] >= limit
    )


def _describe_loop(loop: HotLoop) -> str:
    kind = (
        "inner loop" if loop.is_innermost else "outer loop" if loop.depth else "code outside loops"
    )
    return f"{kind} at {loop.lines[0].offset:+#x} in {printable(loop.function)}"


def _format_loop(number: int, loop: HotLoop) -> Iterator[str]:
    yield f"\n{number}. {loop.share:.1%} of the time: {_describe_loop(loop)}"
    mix = ", ".join(f"{size} {category}" for category, size in loop.mix.items())
    yield f"   {count(len(loop.lines), 'instruction')}: {mix}"
    if model := loop.model:
        bounds = ", ".join(f"{name} {cycles:.1f}" for name, cycles in model.bounds.items())
        yield (
            f"   {model.cycles:.1f} cycles an iteration, floor {model.floor_cycles:.1f}; "
            f"bound by {_describe_bottleneck(model)}"
        )
        yield (
            f"   lower bounds: {bounds}; {model.l1_misses:.2f} L1 misses; "
            f"{model.iteration_count:,} iterations"
        )
    yield from _format_listing(loop)


def _format_heading(annotation: Annotation, side: str) -> Iterator[str]:
    figures = annotation.figures
    yield printable(side + annotation.name + (annotation.kernel and f" on {annotation.kernel}"))
    if annotation.method == "sampled":
        yield (
            f"sampled on this machine: {figures['sample_count']} samples, "
            f"about {duration(figures['time_ns'])} a call"
        )
    else:
        yield (
            f"modelled on {annotation.core}: {figures['cycles']:,.0f} cycles, "
            f"floor {figures['floor_cycles']:,.0f}"
        )
    if annotation.note:
        yield wrap_paragraph(annotation.note)
    if not annotation.is_verified:
        yield "The output of a case this large is not verified here; `convbench cycles` does that."


def _format_findings(annotation: Annotation, side: str) -> Iterator[str]:
    messages = [
        f"{side}loop {number} ({loop.share:.0%}): {finding.message}"
        for number, loop in enumerate(annotation.hot_loops, 1)
        for finding in loop.findings
    ]
    for message in messages or [f"{side}no fault found in the hot loops"]:
        yield wrap_paragraph(message, "  ")


def _format_change(change: LoopChange) -> Iterator[str]:
    base, new, kind, diff = change
    loop = new or base
    assert loop
    yield f"  {_describe_loop(loop)}: {kind}"
    if not (base and new) or kind == "unchanged":
        return
    pairs = {"instructions": (len(base.lines), len(new.lines))}
    pairs |= {name: (base.mix.get(name, 0), new.mix.get(name, 0)) for name in base.mix | new.mix}
    items = [f"share {base.share:.0%} -> {new.share:.0%}"]
    items += [
        f"{name} {before} -> {after}" for name, (before, after) in pairs.items() if before != after
    ]
    if base.model and new.model:
        items.append(f"cycles an iteration {base.model.cycles:.1f} -> {new.model.cycles:.1f}")
    yield wrap_paragraph(", ".join(items), "    ")
    if base.is_innermost:
        edits = [index for index, line in enumerate(diff) if line[0] != " "]
        lines = [f"    {line[0]} {printable(line[1:])}" for line in diff]
        yield from _elide_lines(lines, edits[:_MAX_INNER_LINES], " " * 6)


def format_text(annotations: Sequence[Annotation]) -> str:
    """The changes and the findings come last, where a terminal leaves them in view."""
    sides = ("base: ", "new: ") if len(annotations) == 2 else ("",)
    lines: list[str] = []
    for side, annotation in zip(sides, annotations, strict=True):
        lines += _format_heading(annotation, side)
        for number, loop in enumerate(annotation.hot_loops, 1):
            lines += _format_loop(number, loop)
        lines.append("")
    if len(annotations) == 2:
        verdict = "changed" if has_code_changed(*annotations) else "is the same"
        lines.append(f"Changes: the code of the hot loops {verdict}")
        for change in list_changes(*annotations):
            lines += _format_change(change)
        lines.append("")
    lines.append("Findings")
    for side, annotation in zip(sides, annotations, strict=True):
        lines += _format_findings(annotation, side)
    return "\n".join(lines)


def _encode_loop(loop: HotLoop) -> dict[str, Any]:
    return {
        "function": loop.function,
        "depth": loop.depth,
        "innermost": loop.is_innermost,
        "share": loop.share,
        "mix": loop.mix,
        **(loop.model._asdict() if loop.model else {}),
        "findings": [finding._asdict() for finding in loop.findings],
        "instructions": [line._asdict() for line in loop.lines],
    }


def _encode_annotation(annotation: Annotation) -> dict[str, Any]:
    return {
        "name": annotation.name,
        "kernel": annotation.kernel,
        "build": annotation.build,
        "method": annotation.method,
        "verified": annotation.is_verified,
        **({"core": annotation.core, "accuracy": annotation.note} if annotation.core else {}),
        **annotation.figures,
        "loops": [_encode_loop(loop) for loop in annotation.hot_loops],
    }


def _encode_change(change: LoopChange) -> dict[str, Any]:
    base, new = (
        loop and {"function": loop.function, "offset": loop.lines[0].offset, "share": loop.share}
        for loop in (change.base, change.new)
    )
    return {"kind": change.kind, "base": base, "new": new, "diff": change.diff}


def encode_json(annotations: Sequence[Annotation]) -> dict[str, Any]:
    if len(annotations) == 1:
        return _encode_annotation(annotations[0])
    base, new = annotations
    return {
        "base": _encode_annotation(base),
        "new": _encode_annotation(new),
        "code_changed": has_code_changed(base, new),
        "changes": [_encode_change(change) for change in list_changes(base, new)],
    }
