"""Counting bits."""

from __future__ import annotations

import numpy as np

from pilus.numerics.jit import kernel


@kernel(inline=True, allocates=False)
def bit_count(word: np.uint64) -> int:
    """The bits that are set in a word. LLVM sees a population count in this."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    mask = np.uint64(0x3333333333333333)
    word = (word & mask) + ((word >> np.uint64(2)) & mask)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))
