"""Kernels that were written by hand, in a file of their own."""

import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer


@triton.jit
def scale(pointer, factor, block: tl.constexpr):
    places = pointer + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(places, tl.load(places) * factor)


@triton.jit
def wait(nanoseconds):
    start = globaltimer()
    now = start
    while now - start < nanoseconds:
        now = globaltimer()
