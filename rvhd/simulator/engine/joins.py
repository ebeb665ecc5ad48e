"""Merges what is known along several paths into the state at the block where they join."""

from typing import NamedTuple

from rvhd.native import Function, Term
from rvhd.simulator.engine.guest_state import GuestState, home_of, type_of
from rvhd.simulator.engine.loops import Scope


class Arrival(NamedTuple):
    """A path at the end of its last IR block. `line` is free for the join's loads and stores."""

    label: str
    line: int
    weight: int
    state: GuestState


class Join:
    """Made at the start of the block, when back edges are still to come, and finished later."""

    def __init__(
        self,
        f: Function,
        arrivals: list[Arrival],
        scope: Scope,
        pending: int,
        read_soon: list[int] | None,
    ) -> None:
        """`read_soon` is None at a loop's header, where only the scope says what is kept."""
        self._f = f
        self._arrivals = arrivals
        self._line = f.reserve_line()
        self._clock = f.name()
        self.state = GuestState(f, self._clock, pending, dirty=set(scope.dirty))
        self._merged = {register: f.name() for register in scope.carried}
        self._changing = set()
        self.state.lease = lease = arrivals[0].state.lease
        self._rounds = None
        if read_soon is None:
            self._changing = {self._clock, *(self._merged[register] for register in scope.dirty)}
            if lease:
                self._rounds = f.name()
                self._changing.add(self._rounds)
                self.state.lease = lease._replace(rounds=self._rounds)
        else:
            self._keep_what_is_known(read_soon)
        self.state.values.update(self._merged)

    def finish(self) -> None:
        columns: list[tuple[str, str, list[Term]]] = [
            (self._clock, "i64", [arrival.state.clock for arrival in self._arrivals])
        ]
        if self._rounds:
            leases = filter(None, (arrival.state.lease for arrival in self._arrivals))
            columns.append((self._rounds, "i64", [lease.rounds for lease in leases]))
        for register, name in self._merged.items():
            values = [self._value(arrival, register) for arrival in self._arrivals]
            columns.append((name, type_of(register), values))
        phis, copies = [], []
        for name, type, values in columns:
            ways = (f"[{v}, %{way.label}]" for v, way in zip(values, self._arrivals, strict=True))
            phi = name
            if name in self._changing:  # hides induction variables, to which LLVM would add more
                phi = f"{name}.in"
                copies.append(f"{name} = freeze {type} {phi}")
            phis.append(f"{phi} = phi {type} {', '.join(ways)}")
        self._f.lines[self._line] = "\n".join(phis + copies)

    def _keep_what_is_known(self, read_soon: list[int]) -> None:
        first, *rest = states = [arrival.state for arrival in self._arrivals]
        for register, value in first.values.items():
            if all(state.values.get(register) == value for state in rest):
                self.state.values[register] = value
        traffic = sum(arrival.weight for arrival in self._arrivals)
        for register in read_soon:
            in_hand = sum(a.weight for a in self._arrivals if register in a.state.values)
            if register not in self.state.values and 2 * in_hand > traffic:
                self._merged.setdefault(register, self._f.name())
        for register in sorted(set().union(*(s.dirty for s in states)) - self.state.dirty):
            unstored = [arrival for arrival in self._arrivals if register in arrival.state.dirty]
            if 2 * sum(arrival.weight for arrival in unstored) > traffic:
                self.state.dirty.add(register)
                if register not in self.state.values:
                    self._merged.setdefault(register, self._f.name())
            else:
                for arrival in unstored:
                    self._store(arrival, register)
        self.state.pages = {p: min(s.pages.get(p, 0) for s in states) for p in first.pages}
        for register, windows in first.windows.items():
            common = tuple(w for w in windows if all(s.is_checked(register, w) for s in rest))
            self.state.windows[register] = common

    def _store(self, arrival: Arrival, register: int) -> None:
        value = f"{type_of(register)} {arrival.state.values[register]}"
        self._f.lines[arrival.line] += f"\nstore {value}, ptr {home_of(register)}"

    def _value(self, arrival: Arrival, register: int) -> Term:
        if register in arrival.state.values:
            return arrival.state.values[register]
        name = self._f.name()
        self._f.lines[arrival.line] += (
            f"\n{name} = load {type_of(register)}, ptr {home_of(register)}"
        )
        return name
