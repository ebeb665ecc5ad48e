"""What the host needs of a machine, and how a host call is declared and fails."""

import errno
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, TypeVar

from rvhd.flow import Code
from rvhd.isa.registers import A0, A7
from rvhd.program import Program
from rvhd.simulator.hart import Registers
from rvhd.simulator.memory import Memory

#: The most bytes that one read moves, and the pieces into which a long write is cut.
CHUNK = 16 << 20
#: From the host's values of `errno` to Linux's. Up to ERANGE, all hosts agree but for EAGAIN.
_GUEST_ERRNO = {
    **{number: number for number in range(1, errno.ERANGE + 1)},
    errno.EAGAIN: 11,
    errno.ENAMETOOLONG: 36,
    errno.ENOSYS: 38,
    errno.ENOTEMPTY: 39,
    errno.ELOOP: 40,
    errno.EOVERFLOW: 75,
    errno.EDQUOT: 122,
}


class Guest(Protocol):
    @property
    def program(self) -> Program: ...
    @property
    def registers(self) -> Registers: ...
    @property
    def memory(self) -> Memory: ...
    @property
    def code(self) -> Code: ...
    @property
    def pc(self) -> int: ...
    @property
    def cycles(self) -> int: ...
    @property
    def seconds(self) -> float: ...


class CallError(Exception):
    """A call failed in a way that the guest is told about. `number` is Linux's `errno`."""

    def __init__(self, host_number: int) -> None:
        super().__init__(host_number)
        self.number = _GUEST_ERRNO.get(host_number, errno.EIO)


#: Takes its arguments as unsigned words, and returns the new a0, or None to leave it.
Handler = Callable[..., int | None]
_Method = TypeVar("_Method", bound=Handler)
_Class = TypeVar("_Class", bound=type)


class Call(NamedTuple):
    handler: Handler
    argument_count: int


def call(*numbers: int) -> Callable[[_Method], _Method]:
    """Mark a method as the host call with these numbers."""

    def mark(method: _Method) -> _Method:
        vars(method)["numbers"] = numbers
        return method

    return mark


def numbered_by(table: Mapping[str, tuple[int, ...]]) -> Callable[[_Class], _Class]:
    """Mark a class's methods as host calls, given the numbers for each method's name."""

    def mark(owner: _Class) -> _Class:
        for name, numbers in table.items():
            call(*numbers)(vars(owner)[name])
        return owner

    return mark


def needs(count: int) -> Callable[[_Method], _Method]:
    """Mark a host call that a correct program may make with only its first few arguments set."""

    def mark(method: _Method) -> _Method:
        vars(method)["needs"] = count
        return method

    return mark


def needed_count(handler: Handler) -> int:
    return int(getattr(handler, "needs", A7 - A0))


def numbered_methods(owner: type) -> dict[int, Handler]:
    """The methods that `call` has marked, by number."""
    methods = vars(owner).values()
    return {number: method for method in methods for number in getattr(method, "numbers", ())}


def call_table(calls: object) -> dict[int, Call]:
    """The bound method for each number that `calls` serves."""
    return {
        number: Call(getattr(calls, method.__name__), method.__code__.co_argcount - 1)
        for number, method in numbered_methods(type(calls)).items()
    }
