"""AArch64 opcodes as text, by LLVM's C API."""

import ctypes
import functools
import threading

from convbench.cycles.errors import ModelError
from convbench.cycles.host_tools import LLVM_VERSION
from convbench.errors import CommandError

_LOCK = threading.Lock()  # an LLVM disassembler context is not thread-safe


@functools.cache
def _load_llvm() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    try:
        llvm = ctypes.CDLL(f"libLLVM.so.{LLVM_VERSION}.1")
    except OSError as error:
        message = f"the cycle model needs Debian's package libllvm{LLVM_VERSION}: {error}"
        raise CommandError(message) from error
    for component in ("TargetInfo", "TargetMC", "Disassembler"):
        llvm[f"LLVMInitializeAArch64{component}"]()
    create_context = llvm.LLVMCreateDisasmCPUFeatures
    create_context.restype = ctypes.c_void_p
    return llvm, ctypes.c_void_p(create_context(b"aarch64", b"", b"+all", None, 0, None, None))


def disassemble(opcode: int) -> str:
    """A branch's target is relative to the branch, as in `b.ne #-64`."""
    text = ctypes.create_string_buffer(160)
    code = opcode.to_bytes(4, "little")
    sizes = ctypes.c_uint64(len(code)), ctypes.c_uint64(0), text, ctypes.c_size_t(len(text))
    with _LOCK:
        llvm, context = _load_llvm()
        if not llvm.LLVMDisasmInstruction(context, code, *sizes):
            raise ModelError(
                f"LLVM {LLVM_VERSION} cannot decode the executed opcode {opcode:#010x}"
            )
    return " ".join(text.value.decode().partition("//")[0].split())
