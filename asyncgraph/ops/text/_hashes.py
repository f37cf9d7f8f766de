"""The 64-bit hashes that decide buckets in TensorFlow's models, bit for bit.

The arithmetic is written once for two kinds of word: a Python integer, or an array with that word
of many strings. Hence the masks, which do nothing to an array.
"""

import collections
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from asyncgraph.values import Value

Word: TypeAlias = Any

MASK = 2**64 - 1

_MULTIPLIER = 0xC6A4A7935BD1E995
_MURMUR_SEED = 0xDECAFCAFFE
_SIP_CONSTANTS = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
_ENOUGH_FOR_ARRAYS = 12


def chained(first: Word, second: Word) -> Word:
    """One fingerprint for two in a row."""
    mixed = (first ^ _MULTIPLIER ^ _scrambled(second)) * _MULTIPLIER & MASK
    return _folded(_folded(mixed) * _MULTIPLIER & MASK)


def murmur_hashes(strings: Sequence[bytes]) -> Value:
    """MurmurHash64A."""
    return _hash_each(_murmur, strings)


def sip_hashes(strings: Sequence[bytes], key: Sequence[int]) -> Value:
    """SipHash-2-4, with a key of two words."""
    return _hash_each(functools.partial(_sip, key[0] & MASK, key[1] & MASK), strings)


def _hash_each(function: Callable[[Sequence[Word], Word], Word], strings: Sequence[bytes]) -> Value:
    """`function` gets the words, of which the last has 0 to 7 bytes, and the length in bytes."""
    by_word_count = collections.defaultdict(list)
    for index, text in enumerate(strings):
        by_word_count[len(text) // 8 + 1].append(index)
    hashes = np.empty(len(strings), np.uint64)
    for count, indices in by_word_count.items():
        data = b"".join([strings[index].ljust(8 * count, b"\0") for index in indices])
        words = np.frombuffer(data, "<u8").reshape(-1, count)
        lengths = [len(strings[index]) for index in indices]
        if len(indices) >= _ENOUGH_FOR_ARRAYS:
            hashes[indices] = function(list(words.T), np.array(lengths, np.uint64))
        else:
            hashes[indices] = np.fromiter(map(function, words.tolist(), lengths), np.uint64)
    return hashes


def _folded(word: Word) -> Word:
    return word ^ (word >> 47)


def _scrambled(word: Word) -> Word:
    return _folded(word * _MULTIPLIER & MASK) * _MULTIPLIER & MASK


def _murmur(words: Sequence[Word], length: Word) -> Word:
    state = _MURMUR_SEED ^ (length * _MULTIPLIER & MASK)
    for word in words[:-1]:
        state = (state ^ _scrambled(word)) * _MULTIPLIER & MASK
    has_tail = ((length & 7) + 7) >> 3
    state = (state ^ words[-1]) * (1 + has_tail * (_MULTIPLIER - 1)) & MASK
    return _folded(_folded(state) * _MULTIPLIER & MASK)


def _rotated(word: Word, bits: int) -> Word:
    return (word << bits & MASK) | word >> (64 - bits)


def _sip_rounds(count: int, a: Word, b: Word, c: Word, d: Word) -> tuple[Word, Word, Word, Word]:
    for _ in range(count):
        a, c = (a + b) & MASK, (c + d) & MASK
        b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
        a, c = (_rotated(a, 32) + d) & MASK, (c + b) & MASK
        b, d = _rotated(b, 17) ^ c, _rotated(d, 21) ^ a
        c = _rotated(c, 32)
    return a, b, c, d


def _sip(low: int, high: int, words: Sequence[Word], length: Word) -> Word:
    a, b, c, d = (
        constant ^ half for constant, half in zip(_SIP_CONSTANTS, (low, high) * 2, strict=True)
    )
    for word in (*words[:-1], words[-1] | (length << 56 & MASK)):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a = a ^ word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d
