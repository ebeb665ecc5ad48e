"""The generator that Java specifies for `java.util.Random`, so a seed gives the numbers of RARS."""

_MULTIPLIER = 0x5DEECE66D
_INCREMENT = 0xB
_MASK = (1 << 48) - 1


class JavaRandom:
    def __init__(self, seed: int) -> None:
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._state = (seed ^ _MULTIPLIER) & _MASK

    def bits(self, count: int) -> int:
        self._state = (self._state * _MULTIPLIER + _INCREMENT) & _MASK
        return self._state >> (48 - count)

    def below(self, bound: int) -> int:
        if bound.bit_count() == 1:
            return bound * self.bits(31) >> 31
        unbiased = (1 << 31) // bound * bound
        while (draw := self.bits(31)) >= unbiased:
            pass
        return draw % bound
