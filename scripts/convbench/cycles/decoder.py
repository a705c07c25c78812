"""An instruction's operands, and the class by which a core's table gives its timing."""

import functools
import re
from typing import NamedTuple

from convbench.cycles.disassembler import disassemble

# Register numbers. 0 is no register, and stack slots are hashed onto the numbers that remain.
_FIRST_GENERAL, _STACK_POINTER, _FLAGS, _FIRST_VECTOR, _FIRST_STACK_SLOT = 1, 32, 33, 34, 66
_FRAME_POINTER = _FIRST_GENERAL + 29
_STACK_SLOT_COUNT = 256 - _FIRST_STACK_SLOT

_REGISTER = re.compile(r"(?<![\w.#])(?:([wxvqdshbz])(\d+)|w?sp|[wx]zr)\b")
_ADDRESS = re.compile(r"\[(?:x\d+|sp)\b")
# SVE is decoded as NEON: the cores' vectors have 128 bits, and predicates are ignored.
_USES_SME = re.compile(r"^(smst|rdsvl|adds[vp]l)|\bz(a\w*|t0)\b")
_READS_FLAGS = re.compile(
    r"bc?\.\w+|f?csel|cs(et|etm|inc|inv|neg)|c(inc|inv|neg)|f?ccm\w+|(ad|sb)cs?"
)
_COMPARES = re.compile(r"cmp|cmn|tst|f?ccm\w+|fcmpe?")
_WRITES_FLAGS = re.compile(r"(add|sub|and|bic|neg|adc|sbc)s")
_MERGES_RESULT = re.compile(r"movk|bf(i|xil|m|c)|bsl|bi[tf]|s[lr]i|tbx|(?!trn)\w+n2|(us|su)qadd")
_ACCUMULATES = re.compile(r"\w*(ml[as]|dot|sra|adalp|aba)\w*")
_ACCUMULATES_LAST = re.compile(r"(fn?|[su])?m(add|sub)l?")

# Classes by mnemonic. The first match counts.
_SCALAR_CLASSES = {
    "branch": r"bl?|bc?\.\w+|[ct]bn?z",
    "branch_indirect": r"bl?r\w*|ret\w*",
    "integer_multiply": r"[su]?m(ul|add|sub|neg)[lh]?",
    "integer_divide": r"[su]div",
    "integer": r".*",
}
_VECTOR_CLASSES = {
    "fp_multiply_add": r"f(c?ml[as]|n?m(add|sub))",
    "fp_widening_multiply_add": r"b?fml[as]l\w*",
    "fp_multiply": r"fn?mulx?",
    "bf16_dot": r"b?fdot",
    "bf16_matrix_multiply": r"b?fmmla",
    "dot": r"[su]+dot",
    "matrix_multiply": r"[su]+mmla",
    "widening_multiply": r"([su]|sqd|p)m(ull|l[as]l)2?",
    "multiply": r"p?mul|ml[as]|sqr?dm(ul|l[as])h",
    "fp_divide": r"fdiv|fsqrt",
    "fp_step": r"frecps|frsqrts",
    "convert": r"b?fcvt\w*|[su]cvtf|frint\w+|[fu]r(ecpe|ecpx|sqrte)",
    "reduce": r"[suf]?(add|addl|max|min|maxnm|minnm)v",
    "rounding_shift": r"[su]q?r(sh[lr]|sra)\w*|[su]q(sh|xt)\w+|rshrn2?|[su](sra|adalp|abal?2?)",
    "shift": r"[su]?sh(l|ll|r|rn)2?|[su]xtl2?|s[lr]i",
    "table_lookup": r"tb[lx]",
    "fp_add": r"f(?!mov)\w+",
    "permute": r"(zip|uzp|trn)[12]|ext|dup|rev\d+|xtn2?",
    "vector": r".*",
}
_MULTIPLY_CLASSES = frozenset(name for name in _VECTOR_CLASSES if re.search("multiply|dot", name))


class Instruction(NamedTuple):
    text: str
    timing_class: str
    sources: tuple[int, ...] = ()
    destinations: tuple[int, ...] = ()
    accumulator: int = 0  # a source that the instruction reads late
    is_wide: bool = False  # has a 128-bit operand
    repeat_count: int = 1  # of the class's micro-ops: the registers loaded, stored or looked up
    updated_base: int = 0
    base_increment: int = 0

    @property
    def mnemonic(self) -> str:
        return self.text.partition(" ")[0]

    @property
    def vector_result_count(self) -> int:
        return sum(map(_is_vector, self.destinations))

    @property
    def category(self) -> str:
        if self.timing_class in _MULTIPLY_CLASSES:
            return "multiply-add"
        if self.timing_class.startswith(("load", "store", "branch", "sme")):
            return self.timing_class.partition("_")[0]
        return "scalar" if self.timing_class.startswith("integer") else "vector"


@functools.cache
def decode(opcode: int) -> Instruction:
    text = disassemble(opcode)
    mnemonic, _, operands = text.partition(" ")
    if _USES_SME.search(text):
        return Instruction(text, "sme_outer_product" if re.search("mop[as]", mnemonic) else "sme")
    if address := _ADDRESS.search(operands):
        return _decode_access(text, operands[: address.start()], operands[address.start() :])
    return _decode_operation(text, mnemonic, operands)


def _is_vector(register: int) -> bool:
    return _FIRST_VECTOR <= register < _FIRST_STACK_SLOT


def _parse_registers(operands: str) -> list[int]:
    """The zero register is 0."""
    return [
        (_FIRST_GENERAL if match[1] in "wx" else _FIRST_VECTOR) + int(match[2])
        if match[1]
        else _STACK_POINTER * match[0].endswith("sp")
        for match in _REGISTER.finditer(operands)
    ]


def _remove_zeros(registers: list[int]) -> tuple[int, ...]:
    return tuple(filter(None, registers))


def _has_wide_operand(operands: str) -> bool:
    return bool(re.search(r"\.(16b|8h|4s|2d|1q)\b|\b[qz]\d", operands))


def _decode_operation(text: str, mnemonic: str, operands: str) -> Instruction:
    sources = _parse_registers(operands)
    uses_vectors = any(map(_is_vector, sources))
    classes = _VECTOR_CLASSES if uses_vectors else _SCALAR_CLASSES
    timing_class = next(name for name, names in classes.items() if re.fullmatch(names, mnemonic))
    destinations, accumulator = [], 0
    if _COMPARES.fullmatch(mnemonic):
        destinations = [_FLAGS]
    elif sources and not timing_class.startswith("branch"):
        result, *sources = sources
        destinations = [result, _FLAGS * bool(_WRITES_FLAGS.fullmatch(mnemonic))]
        is_lane_result = operands.partition(",")[0].endswith("]")
        if uses_vectors and timing_class == "vector" and not all(map(_is_vector, sources)):
            timing_class = "insert_from_general" if is_lane_result else "move_from_general"
        elif timing_class == "permute" and not all(map(_is_vector, sources)):
            timing_class = "move_from_general"
        elif uses_vectors and timing_class == "vector" and not _is_vector(result):
            timing_class = "move_to_general"
        if re.fullmatch(r"movi [vd]\d+(\.2d)?, #0+", text):
            timing_class = "vector_zero"
        elif re.fullmatch(r"mov v\d+\.16b, v\d+\.16b", text):
            timing_class = "vector_move"
        elif re.fullmatch(r"mov [wx]\d+, ([wx]\w+|#0)", text):
            timing_class = "integer_move"
        is_immediate_mask = uses_vectors and mnemonic in ("orr", "bic") and not sources
        if _ACCUMULATES_LAST.fullmatch(mnemonic):
            accumulator = sources.pop()
        elif _ACCUMULATES.fullmatch(mnemonic):
            accumulator = result
        elif is_lane_result or is_immediate_mask or _MERGES_RESULT.fullmatch(mnemonic):
            sources.append(result)
    table_size = operands.count(".16b") - 2 * _has_wide_operand(operands.partition(",")[0])
    if _READS_FLAGS.fullmatch(mnemonic):
        sources.append(_FLAGS)
    is_lookup = timing_class == "table_lookup"
    return Instruction(
        text,
        timing_class,
        _remove_zeros(sources),
        _remove_zeros(destinations),
        accumulator,
        _has_wide_operand(operands.partition(",")[0] if is_lookup else operands),
        max(table_size + 1, 2) // 2 if is_lookup else 1,
    )


def _decode_access(text: str, data_operands: str, address: str) -> Instruction:
    data, address_registers = _parse_registers(data_operands), _parse_registers(address)
    base = address_registers[0]
    is_store = text.startswith("st")
    is_lane = "}[" in data_operands
    is_wide, repeat_count = _has_wide_operand(data_operands), len(data) or 1
    if re.match(r"ld1r", text):
        suffix = "_replicate"
    elif is_lane or re.match(r"(ld|st)[234]", text):
        suffix = "_permute"
    else:
        suffix = "_vector" if any(map(_is_vector, data)) else ""
        if not is_wide and repeat_count > 1:  # two registers share an access
            is_wide = bool(re.search(r"\b[xdv]\d|xzr", data_operands))
            repeat_count = (repeat_count + 1) // 2
    is_post_indexed = "]," in address
    updated_base = base if is_post_indexed or address.endswith("!") else 0
    base_increment = address_registers.pop() if is_post_indexed and address_registers[1:] else 0
    slots = [] if updated_base else _get_stack_slots(data_operands, address, base, len(data))
    if is_store:
        sources, destinations = [*address_registers, *data], slots
    else:
        sources, destinations = [*address_registers, *slots, *(data if is_lane else ())], data
    return Instruction(
        text,
        ("store" if is_store else "load") + suffix,
        _remove_zeros(sources),
        _remove_zeros(destinations),
        is_wide=is_wide and suffix != "_replicate",
        repeat_count=repeat_count,
        updated_base=updated_base,
        base_increment=base_increment,
    )


def _get_stack_slots(data_operands: str, address: str, base: int, count: int) -> list[int]:
    """Returns a pseudo-register for each stack slot accessed, so that a reload depends on its
    spill."""
    match = re.fullmatch(r"\[\w+(?:, #(-?\d+))?\]", address)
    size = {"q": 16, "x": 8, "d": 8, "w": 4, "s": 4}.get(data_operands[0])
    if not match or not size or base not in (_STACK_POINTER, _FRAME_POINTER):
        return []
    offsets = (int(match[1] or 0) + index * size for index in range(count))
    # Each 16 bytes advance the hash by 1, so that up to 3 KB of vector spills do not collide.
    hashes = (
        offset // 16 + offset % 16 // 4 * 47 + (base == _FRAME_POINTER) * 23 for offset in offsets
    )
    return [_FIRST_STACK_SLOT + value % _STACK_SLOT_COUNT for value in hashes]
