"""Small pieces of logic that all modules use. They fold away what a tailored core never does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import add, or_

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

NEVER = Const(0, 1)


def is_zero(value: Value) -> bool:
    """Whether it is the constant zero, so that the logic behind it can be left out."""
    return isinstance(value, Const) and value.value == 0


def wire(m: Module, name: str, value: Value) -> Value:
    """Name a value. Amaranth would build an unnamed one again for each use."""
    if isinstance(value, Const):
        return value
    signal = Signal(value.shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def register(m: Module, name: str, value: Value, enable: Value) -> Signal:
    """A data register: it has a clock enable and no reset."""
    signal = Signal(value.shape(), name=name, reset_less=True)
    with m.If(enable):
        m.d.sync += signal.eq(value)
    return signal


def delayed(m: Module, name: str, value: Value, cycles: int = 1) -> Value:
    """A control signal, some cycles later."""
    for cycle in range(cycles):
        later = Signal(value.shape(), name=f"{name}_{cycle}" if cycles > 1 else name)
        m.d.sync += later.eq(value)
        value = later
    return value


def gate(enable: Value, value: Value | int) -> Value:
    """The value while enabled, else zero: operand isolation."""
    value = Value.cast(value)
    if is_zero(enable) or is_zero(value):
        return Const(0, value.shape())
    return Mux(enable, value, Const(0, value.shape()))


def any_of(values: Iterable[Value]) -> Value:
    values = list(values)
    live = [value for value in values if not is_zero(value)]
    return _tree(or_, live) if live else Const(0, max(map(len, values), default=1))


def one_hot(*choices: tuple[Value, Value | int]) -> Value:
    """The value whose condition holds, or zero. At most one may hold."""
    return any_of(gate(condition, value) for condition, value in choices)


def unless(condition: Value, line: Value) -> Value:
    """The line, held low while the condition holds."""
    return line if is_zero(condition) else line & ~condition


def replaced(value: Value, condition: Value, other: Value) -> Value:
    """`other` while the condition holds, else the value."""
    return value if is_zero(condition) else Mux(condition, other, value)


def extend(value: Value, width: int, is_signed: Value | int = 1) -> Value:
    return Cat(value, gate(value[-1] & is_signed, (1 << (width - len(value))) - 1))


def total(values: Sequence[Value]) -> Value:
    return _tree(add, values)


def host_writes_to(ports: Mapping[str, Value], address: int) -> Value:
    return ports["host_write"] & (ports["host_address"] == address)


def count_ones(m: Module, bits: Value) -> Value:
    """A tree of full adders, written on whole rows of bits so that it simulates quickly."""
    columns = [[bits]]  # by weight
    while True:
        for weight, rows in enumerate(columns):
            while len(rows) > 2:
                a, b, c = rows.pop(0), rows.pop(0), rows.pop(0)
                differ = wire(m, "differ", a ^ b)
                rows.append(wire(m, "parity", differ ^ c))
                if weight + 1 == len(columns):
                    columns.append([])
                columns[weight + 1].append(wire(m, "majority", a & b | differ & c))
        half = len(columns[0][0]) // 2
        if not half:
            return Cat(rows[0] for rows in columns) + Cat(any_of(rows[1:]) for rows in columns)
        columns = [[part for row in rows for part in (row[:half], row[half:])] for rows in columns]


def _tree(combine: Callable[[Value, Value], Value], values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    return combine(_tree(combine, values[:middle]), _tree(combine, values[middle:]))
