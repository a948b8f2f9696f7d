"""Sets of ledger records' numbers, as a bitmap for each block, so that a million intersect and count in a moment."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

BLOCK = 2048


@dataclass
class Numbers:
    blocks: dict[int, int] = field(default_factory=dict)

    @classmethod
    def between(cls, first: int, last: int) -> Self:
        """Both included."""
        blocks = dict.fromkeys(range(first // BLOCK, last // BLOCK + 1) if first <= last else (), (1 << BLOCK) - 1)
        if blocks:
            blocks[first // BLOCK] &= -1 << first % BLOCK
            blocks[last // BLOCK] &= (2 << last % BLOCK) - 1
        return cls(blocks)

    def add(self, block: int, bits: int) -> None:
        self.blocks[block] = self.blocks.get(block, 0) | bits

    def __and__(self, other: "Numbers") -> "Numbers":
        few, many = sorted((self.blocks, other.blocks), key=len)
        return Numbers({block: both for block, bits in few.items() if (both := bits & many.get(block, 0))})

    def __or__(self, other: "Numbers") -> "Numbers":
        return Numbers(self.blocks | {block: bits | self.blocks.get(block, 0) for block, bits in other.blocks.items()})

    def __sub__(self, other: "Numbers") -> "Numbers":
        return Numbers({block: bits & ~other.blocks.get(block, 0) for block, bits in self.blocks.items()})

    def __len__(self) -> int:
        return sum(map(int.bit_count, self.blocks.values()))

    def __iter__(self) -> Iterator[int]:
        for block in sorted(self.blocks):
            yield from self._in(block)

    def __reversed__(self) -> Iterator[int]:
        for block in sorted(self.blocks, reverse=True):
            yield from reversed(self._in(block))

    def _in(self, block: int) -> list[int]:
        found, bits = [], self.blocks[block]
        while bits:
            found.append(block * BLOCK + (bits & -bits).bit_length() - 1)
            bits &= bits - 1
        return found
