"""Decodes x86-64 instructions in objdump's Intel syntax."""

import functools
import re

from convbench.annotate.operation import MemoryAccess, Operation, is_vector_register

OBJDUMP_OPTIONS = ("-m", "i386:x86-64", "-M", "intel")
SYSTEM_CALL = b"\x0f\x05"
# struct user_regs_struct
_PTRACE_REGISTERS = "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax pc cs flags"
PTRACE_REGISTERS = (*_PTRACE_REGISTERS.split(), "sp")

_PREFIXES = re.compile(r"^((lock|rep\w*|notrack|bnd|data16|[cd]s|rex[.\w]*|\{\w+\})\s+)*")
_REGISTER = re.compile(
    r"\b(?:[xyz]mm(?P<vector>\d+)|(?P<other>r\d+|tmm\d|k\d)[dwb]?"
    r"|[re]?(?P<named>[sd]i|[sb]p)l?|[re]?(?P<letter>[a-d])[xlh])\b"
)
_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}

_MULTIPLY_ADD = re.compile(r"vf[cn]?m(add|sub)|vpdp|vdp|v?pmadd|tdp")
_NO_DESTINATION = re.compile(r"(cmp|test|bt|push)$|v?(u?comis|ptest|testp)|k(or)?test")
_NO_EFFECT = re.compile(r"nop|prefetch|endbr|vzero|pause|.fence")
_READS_DESTINATION = re.compile(r"vf[cn]?m(add|sub)|vpdp|vdpbf|vpternlog|vperm[ti]2|vp?gather")
_OVERWRITES_DESTINATION = re.compile(
    r"[vk]|mov|lea|cvt|pop|set|pshuf[dlh]|pmov|p?extr|(sh[lr]|sar|ror)x|andn$|bzhi|.zcnt|tile"
)
_MOVE = re.compile(r"[vk]?p?(mask)?mov|v?p?broadcast|v?lddqu|push|pop$|tile(load|store)")
_ZERO_IDIOM = re.compile(r"v?p?(xor|sub)")
_LATENCIES = (
    (re.compile(r"v?(div|sqrt)|i?div"), 11),
    (re.compile(r"vf[cn]?m(add|sub)|vpdp|vdp|tdp"), 4),
    (re.compile(r"v?(h?add|sub|mul|cvt\w*)[ps][sdh]$|v?pmul|v?pmadd|i?mul"), 3),
    (re.compile(r"v?mov(ap|up|dq)|mov$"), 0),
)


def _find_registers(text: str) -> list[str]:
    names = []
    for match in _REGISTER.finditer(text):
        if match["vector"]:
            names.append(f"v{match['vector']}")
        elif match["named"]:
            names.append("sp" if match["named"] == "sp" else f"r{match['named']}")
        else:
            names.append(match["other"] or f"r{match['letter']}x")
    return names


def _parse_memory_operand(operand: str) -> MemoryAccess:
    base = index = None
    scale, offset = 1, 0
    for sign, term in re.findall(r"([+-]?)([\w*]+)", operand.partition("[")[2].partition("]")[0]):
        if term[0].isdigit():
            offset += int(sign + term, 0)
            continue
        name, _, factor = term.partition("*")
        name = (*_find_registers(name), name)[0]  # rip stays, and no register has its value
        if base or factor:
            index, scale = name, int(factor or 1)
        else:
            base = name
    return MemoryAccess(base, index, scale, offset, _SIZES.get(operand.split()[0], 8), False)


def _decode_control_flow(mnemonic: str, operands: str) -> Operation | None:
    target = int(operands, 16) if re.fullmatch(r"0x[0-9a-f]+", operands) else None
    if mnemonic == "call":
        return Operation("branch", flow="call")
    if mnemonic in ("ret", "ud2", "int3", "hlt", "(bad)") or (mnemonic == "jmp" and not target):
        return Operation("branch", flow="end")
    if mnemonic.startswith(("j", "loop")):
        return Operation("branch", flow="jump" if mnemonic == "jmp" else "branch", target=target)
    return None


@functools.cache
def decode(text: str) -> Operation:
    mnemonic, _, rest = _PREFIXES.sub("", text).partition(" ")
    if operation := _decode_control_flow(mnemonic, rest):
        return operation
    if _NO_EFFECT.match(mnemonic) or not rest:
        return Operation("scalar", latency=0)

    operands = rest.split(",")
    has_destination = not _NO_DESTINATION.match(mnemonic)
    reads_destination = bool(
        not has_destination
        or _READS_DESTINATION.match(mnemonic)
        or not (_OVERWRITES_DESTINATION.match(mnemonic) or (mnemonic, len(operands)) == ("imul", 3))
        or ("[" not in operands[0] and re.search(r"\{k\d\}$", operands[0]))
    )
    reads: set[str] = set()
    writes: set[str] = set()
    accesses = []
    for position, operand in enumerate(operands):
        is_read, is_written = position > 0 or reads_destination, position == 0 and has_destination
        if "[" in operand and mnemonic != "lea":
            access = _parse_memory_operand(operand)
            accesses += [access] * is_read + [access._replace(is_store=True)] * is_written
        elif registers := _find_registers(operand):
            reads.update(registers if is_read else registers[1:])
            writes.update(registers[:1] * is_written)
    if _ZERO_IDIOM.match(mnemonic) and len(operands) > 1 and operands[-1] == operands[-2]:
        reads.clear()

    if _MULTIPLY_ADD.match(mnemonic):
        category = "multiply-add"
    elif accesses and (accesses[-1].is_store or _MOVE.match(mnemonic)):
        category = "store" if accesses[-1].is_store else "load"
    else:
        category = "vector" if any(map(is_vector_register, reads | writes)) else "scalar"
    latency = next((cycles for pattern, cycles in _LATENCIES if pattern.match(mnemonic)), 1)
    stack_address = re.fullmatch(r"(?:mov \w+,rsp|lea \w+,\[rsp([+-]0x\w+)?\])", text)
    return Operation(
        category,
        frozenset(reads),
        frozenset(writes),
        tuple(accesses),
        latency,
        stack_offset=int(stack_address[1] or "0", 0) if stack_address else None,
    )
