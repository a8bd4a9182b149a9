"""Code addresses that are made at run time, one for each Python callable that Fortran may keep a pointer to.

Fortran copies such pointers unseen, so no address can ever be used again, and no fixed number of them would do.
"""

from __future__ import annotations

import ctypes
import threading
from typing import Any

BATCH = 64  # thunks that are compiled together
# LLVM's `musttail` passes on every register and the stack as they came, whatever the signature.
_THUNK = """
define void @thunk{index}(...) "thunk" {{
  %choose = load ptr, ptr inttoptr (i64 {number} to ptr)
  call void %choose(i64 {number})
  %target = load ptr, ptr inttoptr (i64 {target} to ptr)
  musttail call void (...) %target(...)
  ret void
}}
"""
_lock = threading.Lock()
_unused: list[tuple[int, Any]] = []  # the address of each thunk, with the pair of words that it reads
_batches: list[object] = []


def _compile_batch() -> None:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    pairs = list((ctypes.c_size_t * 2 * BATCH)())
    places = enumerate(map(ctypes.addressof, pairs))
    code = "".join(_THUNK.format(index=index, number=place, target=place + 8) for index, place in places)
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(opt=0, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(code), machine)
    engine.finalize_object()
    _batches.append((engine, pairs))
    _unused.extend([(engine.get_function_address(f"thunk{index}"), pair) for index, pair in enumerate(pairs)])


def make_thunk(choose: int, target: int) -> tuple[int, int]:
    """Return the address and the number of a new thunk, which calls `choose` with that and then jumps to `target`."""
    with _lock:
        if not _unused:
            _compile_batch()
        address, pair = _unused.pop()
    pair[:] = choose, target
    return address, ctypes.addressof(pair)
