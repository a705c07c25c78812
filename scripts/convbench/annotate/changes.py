"""Compares the hot loops of two builds."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from convbench.annotate.results import Annotation, HotLoop

# A loop with this share on one side is certain to be sampled on the other, if it runs there.
_MIN_DECISIVE_SHARE = 0.05
_MIN_SIMILARITY = 0.3

# What depends on where the linker put the code and its constants.
_ADDRESS = re.compile(
    r"<[^>]*>|(?<=rip)[+-]\w+|^((?:adrp?|bl?|b\.\w+|[ct]bn?z|movabs) (?:.*[ ,])?)#?-?\w+$"
)
_OPERAND_DETAIL = re.compile(
    r"\[[^\]]*\]|(?<=\b[vqdshbxwk])\d+\b|(?<=mm)\d+|\b(r\d+d?|[re]([a-d]x|[sd]i|bp))\b"
)
_PADDING = re.compile(r"(\w+ )*nop|xchg ax,ax")


class LoopChange(NamedTuple):
    base: HotLoop | None
    new: HotLoop | None
    kind: str  # unchanged, changed, removed or added
    diff: list[str]  # each instruction after "-", "+" or " "; empty unless the kind is changed


def _list_instructions(loop: HotLoop) -> list[str]:
    return [line.text for line in loop.lines if not _PADDING.match(line.text)]


def get_code(loop: HotLoop) -> tuple[str, ...]:
    """Returns the instructions without padding and without addresses."""
    return tuple(_ADDRESS.sub(r"\1", text) for text in _list_instructions(loop))


def _get_shape(loop: HotLoop) -> list[str]:
    """The same without registers and addressing, which one edit may change everywhere."""
    return [_OPERAND_DETAIL.sub("", text) for text in get_code(loop)]


def _compare_loops(base: HotLoop, new: HotLoop) -> LoopChange:
    if get_code(base) == get_code(new):
        return LoopChange(base, new, "unchanged", [])
    get_keys = get_code if _get_shape(base) == _get_shape(new) else _get_shape
    matcher = SequenceMatcher(None, get_keys(base), get_keys(new), autojunk=False)
    base_texts, new_texts = _list_instructions(base), _list_instructions(new)
    diff = []
    for tag, base_start, base_end, new_start, new_end in matcher.get_opcodes():
        diff += [f"-{text}" for text in base_texts[base_start:base_end] if tag != "equal"]
        diff += [f"{' ' if tag == 'equal' else '+'}{text}" for text in new_texts[new_start:new_end]]
    return LoopChange(base, new, "changed", diff)


def _rate_pair(base: HotLoop, new: HotLoop) -> float:
    """Loops correspond if they have similar code, or similar shares of the time."""
    if get_code(base) == get_code(new):
        return 4 + min(base.share, new.share)
    if base.is_innermost != new.is_innermost:
        return 0
    similarity = SequenceMatcher(None, _get_shape(base), _get_shape(new)).quick_ratio()
    return similarity + 2 * min(base.share, new.share) + 0.25 * (base.function == new.function)


def list_changes(base: Annotation, new: Annotation) -> list[LoopChange]:
    """Pairs each hot loop of one side with any loop of the other."""
    base_hot, new_hot = len(base.hot_loops), len(new.hot_loops)
    ratings = [
        (_rate_pair(base_loop, new_loop), base_index, new_index)
        for base_index, base_loop in enumerate(base.loops)
        for new_index, new_loop in enumerate(
            new.loops[: None if base_index < base_hot else new_hot]
        )
    ]
    partners: dict[int, int] = {}
    for rating, base_index, new_index in sorted(ratings, reverse=True):
        if rating >= _MIN_SIMILARITY and not (
            base_index in partners or new_index in partners.values()
        ):
            partners[base_index] = new_index
    changes = [_compare_loops(base.loops[i], new.loops[j]) for i, j in partners.items()]
    changes += [
        LoopChange(loop, None, "removed", [])
        for index, loop in enumerate(base.hot_loops)
        if index not in partners
    ]
    changes += [
        LoopChange(None, loop, "added", [])
        for index, loop in enumerate(new.hot_loops)
        if index not in partners.values()
    ]
    return sorted(changes, key=lambda each: -max(loop.share for loop in each[:2] if loop))


def _is_covered(side: Annotation, others: Sequence[HotLoop]) -> bool:
    codes = set(map(get_code, others))
    decisive = [loop for loop in side.loops if loop.share >= _MIN_DECISIVE_SHARE]
    return all(get_code(loop) in codes for loop in decisive or side.loops[:1])


def has_code_changed(base: Annotation, new: Annotation) -> bool:
    """Whether either side spends much time in a loop that the other does not run."""
    return not (_is_covered(base, new.loops) and _is_covered(new, base.loops))
