"""Decodes AArch64 instructions, in the syntax of objdump or of LLVM."""

import functools
import re

from convbench.annotate.operation import MemoryAccess, Operation, is_vector_register

OBJDUMP_OPTIONS = ("-m", "aarch64")
SYSTEM_CALL = bytes.fromhex("010000d4")
# struct user_pt_regs
PTRACE_REGISTERS = (*(f"x{number}" for number in range(31)), "sp", "pc")

_REGISTER = re.compile(r"(?<![\w.#])(?:([bhsdqvzwx])(\d+)(?:\.(\d*)([bhsdq]))?|sp)\b")
_REGISTER_RANGE = re.compile(r"\b([vz])(\d+)(\.\w+) ?- ?[vz](\d+)\.\w+")
_ADDRESS = re.compile(r"\[((?:x\d+|sp)[^\]]*)\](!|,.*)?$")
_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16, "v": 16, "z": 16}

_MULTIPLY_ADD = re.compile(r"(b?f|[su]{0,2})(ml[as]|dot|mmla|mop)|fn?m(add|sub)$")
_NO_DESTINATION = re.compile(r"(f?c?cmp|fcmpe|c?cmn|tst|prfu?m|nop|hint|bti)$")
_READS_DESTINATION = re.compile(r"(b?f|[su]{0,2})(ml[as]|dot|mmla|adalp|aba)|(movk|bsl|bi[tf])$")
_LATENCIES = (
    (re.compile(r"fdiv|fsqrt|[su]div"), 10),
    (re.compile(r"fn?m(add|sub)$"), 4),
    (re.compile(r"fmul|mul|madd|fcvt"), 3),
    (re.compile(r"b?f(ml[as]|add|sub|max|min|dot|mmla)"), 2),  # accumulators are forwarded
    (re.compile(r"mov$"), 0),
)


def _get_register_name(match: re.Match[str]) -> str:
    return "sp" if not match[1] else f"{'x' if match[1] in 'wx' else 'v'}{match[2]}"


def _expand_range(match: re.Match[str]) -> str:
    first, count = int(match[2]), (int(match[4]) - int(match[2])) % 32 + 1
    return ", ".join(f"{match[1]}{(first + i) % 32}{match[3]}" for i in range(count))


def _get_transfer_bytes(mnemonic: str, register: re.Match[str]) -> int:
    if register[4] and register[1] == "v":  # a whole vector, a lane, or a replicated element
        return _BYTES[register[4]] * (1 if mnemonic.endswith("r") else int(register[3] or 1))
    return _BYTES[mnemonic[-1] if re.search(r"rs?[bhw]$", mnemonic) else register[1] or "x"]


def _decode_memory_operation(mnemonic: str, data: str, address: re.Match[str]) -> Operation:
    base, *terms = (term.strip() for term in address[1].split(","))
    index, scale, offset = None, 1, 0
    if terms and terms[0].startswith("#"):
        offset = int(terms[0][1:], 0) * (16 if "mul vl" in terms else 1)
    elif terms:
        index = f"x{terms[0][1:]}" if terms[0][0] in "wx" else terms[0]
        scale = 1 << int(terms[-1].partition("#")[2] or "0", 0)
    registers = list(_REGISTER.finditer(data))
    names = frozenset(map(_get_register_name, registers))
    size_bytes = sum(_get_transfer_bytes(mnemonic, register) for register in registers) or 8
    is_store = mnemonic.startswith("st")
    return Operation(
        "store" if is_store else "load",
        reads=names if is_store or "}[" in data else frozenset(),
        writes=frozenset() if is_store else names,
        accesses=(MemoryAccess(base, index, scale, offset, size_bytes, is_store),),
        updated_base=base if address[2] else None,
    )


def _decode_control_flow(mnemonic: str, operands: str) -> Operation | None:
    match = re.search(r"(?<!\S)0x[0-9a-f]+$", operands)
    target = int(match[0], 16) if match else None
    if re.fullmatch(r"bl|blr\w*", mnemonic):
        return Operation("branch", flow="call")
    if re.fullmatch(r"ret\w*|br|bra\w+|brk|udf|\.inst", mnemonic):
        return Operation("branch", flow="end")
    if re.fullmatch(r"bc?(\.\w+)?|[ct]bn?z", mnemonic):
        return Operation("branch", flow="jump" if mnemonic == "b" else "branch", target=target)
    return None


@functools.cache
def decode(text: str) -> Operation:
    mnemonic, _, operands = _REGISTER_RANGE.sub(_expand_range, text).partition(" ")
    if operation := _decode_control_flow(mnemonic, operands):
        return operation
    if mnemonic.startswith(("ld", "st")) and (address := _ADDRESS.search(operands)):
        return _decode_memory_operation(mnemonic, operands[: address.start()], address)

    names = [_get_register_name(match) for match in _REGISTER.finditer(operands)]
    has_destination = bool(_REGISTER.match(operands)) and not _NO_DESTINATION.match(mnemonic)
    reads_destination = _READS_DESTINATION.match(mnemonic) or "[" in operands.partition(",")[0]
    is_vector = any(map(is_vector_register, names))
    stack_address = re.fullmatch(r"(?:mov|add) x\d+, sp(?:, #(\w+)(, lsl #12)?)?", text)
    return Operation(
        "multiply-add" if _MULTIPLY_ADD.match(mnemonic) else "vector" if is_vector else "scalar",
        reads=frozenset(names[1:] if has_destination and not reads_destination else names),
        writes=frozenset(names[:1] * has_destination),
        latency=next((cycles for pattern, cycles in _LATENCIES if pattern.match(mnemonic)), 1),
        stack_offset=stack_address
        and int(stack_address[1] or "0", 0) << (12 if stack_address[2] else 0),
    )
