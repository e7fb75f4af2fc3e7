"""A kernel that was written by hand, in a file of its own."""

import triton
import triton.language as tl


@triton.jit
def scale(pointer, factor, block: tl.constexpr):
    places = pointer + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(places, tl.load(places) * factor)
