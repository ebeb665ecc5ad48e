"""Random expressions, each built twice: from rvhd's values, and as a function of plain integers."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from rvhd import isa

WIDTHS = (1, 2, 3, 5, 7, 8, 9, 13, 16, 24, 31, 32, 33, 48, 63, 64, 65, 100, 128, 200)
PLAIN = (operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor)
ORDERS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


class Twin(NamedTuple):
    value: isa.Value
    width: int
    #: From the inputs by name to an integer, of which the low `width` bits count.
    model: Callable
    text: str

    def bits(self, inputs):
        return self.model(inputs) % (1 << self.width)

    def read(self, is_signed):
        """The value and its model, both read as signed or as unsigned."""
        half = is_signed << (self.width - 1)
        value = self.value.signed if is_signed else self.value.unsigned
        return value, lambda inputs: (self.bits(inputs) ^ half) - half


def leaf(value, name, width):
    return Twin(value, width, operator.itemgetter(name), name)


def awkward(random, width):
    """Mostly the numbers at which arithmetic goes wrong."""
    top = 1 << (width - 1)
    edges = (0, 1, -1, top, top - 1, random.randrange(70), random.getrandbits(width))
    return random.choice((*edges, random.getrandbits(width))) % (1 << width)


def truncating_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else -1


def truncating_remainder(a, b):
    return a - b * truncating_quotient(a, b)


class Grower:
    def __init__(self, random, leaves, widest):
        self.random, self.leaves = random, leaves
        self.widths = [width for width in WIDTHS if width <= widest]

    def grow(self, width, depth):
        random = self.random
        if depth:
            kind = random.choice([name for name in dir(self) if name.startswith("grow_")])
            inner = random.choice((width, random.choice(self.widths)))
            return self.fit(getattr(self, kind)(inner, depth - 1, random.random() < 0.5), width)
        if random.random() < 0.2:
            number = awkward(random, width)
            return Twin(isa.constant(number, width), width, lambda _: number, str(number))
        return self.fit(random.choice(self.leaves), width)

    def fit(self, a, width):
        if a.width > width:
            low = self.random.choice((0, self.random.randint(0, a.width - width)))
            text = f"{a.text}[{low}:{low + width}]"
            return Twin(a.value[low : low + width], width, lambda i: a.bits(i) >> low, text)
        if a.width == width:
            return a
        widen = self.random.choice(("zext", "sext"))
        model = a.read(widen == "sext")[1]
        return Twin(getattr(a.value, widen)(width), width, model, f"{a.text}.{widen}({width})")

    def _pair(self, width, depth, is_signed, declare, model, result_width=None):
        a, b = self.grow(width, depth), self.grow(width, self.random.randint(0, depth))
        (x, first), (y, second) = a.read(is_signed), b.read(is_signed)
        text = f"{declare.__name__}{'_signed' * is_signed}({a.text}, {b.text})"
        return Twin(
            declare(x, y), result_width or width, lambda i: model(first(i), second(i)), text
        )

    def grow_plain(self, width, depth, is_signed):
        operation = self.random.choice(PLAIN)
        return self._pair(width, depth, is_signed, operation, operation)

    grow_more_plain = grow_plain

    def grow_comparison(self, width, depth, is_signed):
        operation = self.random.choice(ORDERS)
        return self._pair(width, depth, is_signed, operation, operation, 1)

    def grow_extreme(self, width, depth, is_signed):
        pair = self.random.choice(((isa.minimum, min), (isa.maximum, max)))
        return self._pair(width, depth, is_signed, *pair)

    def grow_division(self, width, depth, is_signed):
        pairs = (isa.quotient, truncating_quotient), (isa.remainder, truncating_remainder)
        return self._pair(min(width, 64), depth, is_signed, *self.random.choice(pairs))

    def grow_shift(self, width, depth, is_signed):
        a, shift = self.grow(width, depth), self.random.choice((operator.lshift, operator.rshift))
        x, number = a.read(is_signed)
        if self.random.random() < 0.3:
            by = self.random.randint(0, width + 2)
            text = f"{shift.__name__}{'_signed' * is_signed}({a.text}, {by})"
            return Twin(shift(x, by), width, lambda i: shift(number(i), by), text)
        b = self.grow(self.random.choice((*self.widths, *range(1, 9))), 0)
        text = f"{shift.__name__}{'_signed' * is_signed}({a.text}, {b.text})"
        return Twin(shift(x, b.value), width, lambda i: shift(number(i), min(b.bits(i), 300)), text)

    def grow_rotation(self, width, depth, is_left):
        a, b = self.grow(width, depth), self.grow(self.random.choice((2, 5, 9)), 0)
        fixed = self.random.randint(-3, 70) if width.bit_count() > 1 else None

        def model(inputs):
            digits = f"{a.bits(inputs):0{width}b}"
            turn = (b.bits(inputs) if fixed is None else fixed) * (1 if is_left else -1) % width
            return int(digits[turn:] + digits[:turn], 2)

        rotate = a.value.rotate_left if is_left else a.value.rotate_right
        text = f"{rotate.__name__}({a.text}, {b.text if fixed is None else fixed})"
        return Twin(rotate(b.value if fixed is None else fixed), width, model, text)

    def grow_unary(self, width, depth, is_signed):
        a = self.grow(width, depth)
        operation = self.random.choice((operator.neg, operator.invert, *[abs] * is_signed))
        x, number = a.read(is_signed)
        text = f"{operation.__name__}({a.text})"
        return Twin(operation(x), width, lambda i: operation(number(i)), text)

    def grow_popcount(self, width, depth, _):
        a = self.grow(width, depth)
        return Twin(a.value.popcount(), width, lambda i: a.bits(i).bit_count(), f"pop({a.text})")

    def grow_saturation(self, width, depth, is_signed):
        a, bits = self.grow(width, depth), self.random.randint(1, width)
        x, number = a.read(is_signed)
        low = -is_signed << (bits - 1)
        high = low + (1 << bits) - 1
        text = f"saturate{'_signed' * is_signed}({a.text}, {bits})"
        return Twin(x.saturate(bits), bits, lambda i: sorted((low, number(i), high))[1], text)

    def grow_selection(self, width, depth, _):
        test, a, b = self.grow(1, depth), self.grow(width, depth), self.grow(width, 0)
        value = isa.select(test.value, a.value, b.value)
        text = f"select({test.text}, {a.text}, {b.text})"
        return Twin(value, width, lambda i: (a if test.bits(i) else b).bits(i), text)

    def grow_table(self, width, depth, is_constant):
        index = self.grow(self.random.choice((1, 2, 5) if is_constant else (1, 2)), depth)
        if is_constant:
            numbers = [awkward(self.random, width) for _ in range(1 << index.width)]
            value, text = isa.lookup(index.value, numbers, width), f"{numbers}[{index.text}]"
            return Twin(value, width, lambda i: numbers[index.bits(i)], text)
        options = [self.grow(width, 0) for _ in range(1 << index.width)]
        value = isa.choose(index.value, [option.value for option in options])
        text = f"{[option.text for option in options]}[{index.text}]"
        return Twin(value, width, lambda i: options[index.bits(i)].bits(i), text)

    def grow_concatenation(self, width, depth, _):
        low, high = self.grow(width // 3 + 1, depth), self.grow(width // 2 + 1, 0)
        value, text = isa.concat(low.value, high.value), f"concat({low.text}, {high.text})"
        total = low.width + high.width
        return Twin(value, total, lambda i: low.bits(i) + (high.bits(i) << low.width), text)
