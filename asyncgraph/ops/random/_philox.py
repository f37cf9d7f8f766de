"""Sources of random bits, which come in blocks of four 32-bit words.

Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3") makes a block by
scrambling a counter with a key, so any number of blocks can be computed side by side.
"""

from typing import NamedTuple, Protocol

import numpy as np

BLOCKS_PER_VALUE = 256
"""How far a stream moves on for each value drawn, however few blocks the value took."""

_ROUNDS = 10
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)
_LOW_WORD, _WORD_BITS = np.uint64(2**32 - 1), np.uint64(32)
_BLOCKS_AT_ONCE = 8192  # so that the rounds work within the processor's cache
_SEED_SCRAMBLING_KEY = 0x02461E29_3EC8F720


class Bits(Protocol):
    def blocks(self, offsets: np.ndarray) -> np.ndarray:
        """A row of four uint32 for each of these uint64 places in the stream."""


class Philox(NamedTuple):
    key: int  # of 64 bits
    counter: int  # of 128 bits

    @classmethod
    def of_halves(cls, key: int, low: int, high: int) -> "Philox":
        """From 64-bit numbers, signed or not: the key and the two halves of the counter."""
        return cls(key % 2**64, low % 2**64 | high % 2**64 << 64)

    @classmethod
    def scrambled(cls, seed: np.ndarray) -> "Philox":
        """The stream of a stateless op. Pairs of seeds that are alike give unrelated streams."""
        scrambler = cls.of_halves(_SEED_SCRAMBLING_KEY, *seed.tolist())
        ((key, high),) = joined_words(scrambler.blocks(np.zeros(1, np.uint64))).tolist()
        return cls.of_halves(key, 0, high)

    def counter_halves(self) -> np.ndarray:
        return np.array([self.counter % 2**64, self.counter >> 64], np.uint64)

    def skipped(self, block_count: int) -> "Philox":
        return Philox(self.key, (self.counter + block_count) % 2**128)

    def blocks(self, offsets: np.ndarray) -> np.ndarray:
        key = np.array([[self.key % 2**32], [self.key >> 32]], np.uint64)
        keys = key + _KEY_STEPS * np.arange(_ROUNDS, dtype=np.uint64)[:, None, None] & _LOW_WORD
        low, high = self.counter_halves()
        blocks = np.empty((len(offsets), 4), np.uint32)
        for start in range(0, len(offsets), _BLOCKS_AT_ONCE):
            part = slice(start, start + _BLOCKS_AT_ONCE)
            lows = offsets[part] + low
            counters = np.array([lows, high + (lows < low)])
            even, odd = counters & _LOW_WORD, counters >> _WORD_BITS
            for round_key in keys:
                crossed = (even * _MULTIPLIERS)[::-1]
                even, odd = crossed >> _WORD_BITS ^ odd ^ round_key, crossed & _LOW_WORD
            blocks[part, 0::2], blocks[part, 1::2] = even.T, odd.T
        return blocks


class Unrepeatable:
    """Bits that the operating system seeds. NumPy makes them far quicker than `Philox` can."""

    def __init__(self) -> None:
        self._generator = np.random.PCG64()  # It has its own lock.

    def blocks(self, offsets: np.ndarray) -> np.ndarray:
        return self._generator.random_raw((len(offsets), 2)).view(np.uint32)


def joined_words(words: np.ndarray) -> np.ndarray:
    """Each two neighbours along the last axis as one uint64, of which the first is the low half."""
    joined: np.ndarray = words[..., 0::2] | words[..., 1::2].astype(np.uint64) << _WORD_BITS
    return joined
