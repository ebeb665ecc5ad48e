"""Generated code that estimates how long a core that prefetches waits for slow memory.

It is called as each instruction is about to start, with the cycle in which it would if its words
were there. Memory serves one word at a time, and a word that has been asked for cannot be dropped.
How the core asks depends on its stages:

- With one stage, it fetches the next instruction beside the running one, on the bus of its data.
- With more, it keeps asking while its queue has room. A word leaves the queue as its instruction
  enters the second stage.
- If that stage only decodes, it takes an instruction only while the one ahead can move on. A jump
  is made there, and a word leaves the queue as soon as any of it is used.
"""

from rvhd.native import Function, Term
from rvhd.simulator import wait_layout as at
from rvhd.simulator.wait_layout import field

#: With one stage, a fetch without wait states ends this many cycles after an instruction starts.
_SERIAL_FETCH = 3
_LONG_AGO = -(1 << 60)


def wait(f: Function, pc: Term, size: Term, now: str, wait_states: str) -> str:
    """The cycles for which the instruction waits. All operands are i64."""
    return _Prefetcher(f, pc, size, now, wait_states).wait()


class _Prefetcher:
    def __init__(self, f: Function, pc: Term, size: Term, now: str, wait_states: str) -> None:
        self.f = f
        self._now = now
        self._wait_states = wait_states
        self._period = self._add(wait_states, 1)
        self._following = self._add(pc, size)
        self._first = f.let(f"lshr i64 {pc}, 2")
        self._last = f.let(f"lshr i64 {self._add(self._following, -1)}, 2")
        self._is_target = self._test("eq", f.get(field("held_word")), at.REDIRECTED)
        self._is_midword = f.has_bits("i64", pc, 2)
        self._is_short = self._test("eq", size, 2)
        self._depth = f.get(field("prefetch"))
        self._started = f.get(field("started"))
        self._has_decode = self._test("sgt", f.get(field("stages")), 2)

    def wait(self) -> str:
        f = self.f
        start = f.variable("i64", self._now)
        is_new = self._test("ne", f.get(field("following")), self._following)
        with f.when(f.let(f"or i1 {is_new}, {self._is_target}"), None):  # or else it is retried
            is_serial = self._test("eq", f.get(field("stages")), 1)
            with f.when(is_serial, None):
                f.store("i64", self._add(self._now, self._serial_wait()), start)
            with f.when(self._not(is_serial), None):
                f.store("i64", self._queued_start(), start)
            f.set(field("started"), f.load("i64", start))
            f.set(field("following"), self._following)
            f.set(field("held_word"), self._last)
        return f.let(f"sub i64 {f.load('i64', start)}, {self._now}")

    def _serial_wait(self) -> str:
        f, each = self.f, self._wait_states
        behind = f.get(field("following"))
        is_aligned = f.lacks_bits("i64", behind, 2)
        branches = self._previous(at.BRANCHES)
        needs_word = f.let(f"or i1 {self._is_long(behind)}, {is_aligned}")
        words = self._add(f.let(f"sub i64 {self._last}, {self._first}"), 1)
        wasted = f.wide(self._all(branches, needs_word), "i1")
        for_target = f.let(f"mul i64 {self._add(words, wasted)}, {each}")
        # A word that arrives after its branch is taken is read at the target's alignment. If it
        # then seems to be incomplete, the target is fetched twice.
        seems_long = self._all(self._is_midword, self._is_long(self._add(behind, 2)))
        is_twice = self._all(branches, is_aligned, seems_long, self._test("ne", each, 0))
        again = self._add(f.let(f"mul i64 {words}, {self._period}"), 1)
        for_target = self._add(for_target, self._select(is_twice, again, 0))
        # The second half of an instruction is asked for only when the first is wanted.
        is_early = self._not(f.let(f"or i1 {self._is_midword}, {self._previous(at.ACCESSES)}"))
        arrival = self._add(self._started, _SERIAL_FETCH, each)
        left = self._extreme("smax", f.let(f"sub i64 {arrival}, {self._now}"), 0)
        is_held = self._all(self._is_midword, self._is_short)
        in_order = self._select(is_held, 0, self._select(is_early, left, each))
        return self._select(self._is_target, for_target, in_order)

    def _is_long(self, address: str) -> str:
        f = self.f
        low_bits = f.let(f"and i8 {f.load('i8', f.at(address))}, 3")
        return f.let(f"icmp eq i8 {low_bits}, 3")

    def _queued_start(self) -> str:
        f, in_order = self.f, self._not(self._is_target)
        with f.when(self._is_target, None):
            self._redirect()
        # A decode stage takes even a short instruction from an upper half only with the next word.
        is_split = self._all(self._has_decode, in_order, self._is_midword)
        needed = self._select(is_split, self._add(self._first, 1), self._last)
        with f.loop(f.get(field("next_word")), self._add(needed, 1)) as word:
            self._fetch_word()
            is_first_half = self._all(self._is_target, self._test("ult", word, needed))
            with f.when(self._all(self._has_decode, is_first_half), None):
                self._take_word(f.get(field("arrival")))
        arrival = f.get(field("arrival"))
        start = f.variable("i64", self._extreme("smax", self._now, arrival))
        with f.when(self._has_decode, None):
            is_late = self._all(in_order, self._test("sgt", arrival, self._add(self._started, 1)))
            bubble = f.wide(self._previous(at.BUBBLE), "i1")
            chases = f.wide(self._previous(at.CHASES), "i1")
            moves_on = f.let(f"sub i64 {self._add(self._now, chases)}, {bubble}")
            behind = self._select(is_late, moves_on, self._started)
            decoded = self._extreme("smax", arrival, self._add(behind, 1))
            f.store("i64", self._extreme("smax", self._now, decoded), start)
            f.set(
                field("decided"),
                self._select(self._previous(at.BUBBLE), f.load("i64", start), decoded),
            )
            with f.when(self._not(self._all(is_split, self._is_short)), None):
                self._take_word(decoded)
        ends_word = f.let(f"or i1 {self._is_midword}, {self._not(self._is_short)}")
        with f.when(self._all(self._not(self._has_decode), ends_word), None):
            self._take_word(f.load("i64", start))
        return f.load("i64", start)

    def _redirect(self) -> None:
        """Words of the wrong path have been asked for until the target was."""
        f = self.f
        words = self._add(f.let(f"sub i64 {self._last}, {self._first}"), 1)
        asked = f.let(f"sub i64 {self._now}, {words}")
        is_jump = self._all(self._has_decode, self._previous(at.JUMPS))
        asked = self._select(is_jump, self._add(f.get(field("decided")), 1), asked)
        with f.when(self._all(self._has_decode, self._previous(at.BRANCHES)), None):
            self._decode_wrong_path()
        stop = self._add(f.get(field("oldest_word")), self._depth)
        with (
            f.loop(f.get(field("next_word")), stop),
            f.when(self._test("slt", self._next_request(), asked), None),
        ):
            self._fetch_word()
        f.set(field("arrival"), self._extreme("smax", f.get(field("arrival")), asked))
        f.set(field("next_word"), self._first)
        f.set(field("oldest_word"), self._first)
        with f.loop(self._first, self._add(self._first, self._depth)) as word:
            f.store("i64", _LONG_AGO, self._room(word))

    def _decode_wrong_path(self) -> None:
        """The instruction behind a taken branch, if it is there in time, makes room for a word."""
        f, in_time = self.f, self._add(self._started, 1)
        is_empty = self._test("eq", f.get(field("next_word")), f.get(field("oldest_word")))
        is_coming = self._test("sle", self._add(self._next_request(), self._period), in_time)
        with f.when(self._all(is_empty, is_coming), None):
            self._fetch_word()
        with f.when(self._test("ne", f.get(field("next_word")), f.get(field("oldest_word"))), None):
            self._take_word(in_time)

    def _next_request(self) -> str:
        room = self.f.load("i64", self._room(self.f.get(field("next_word"))))
        return self._extreme("smax", self.f.get(field("arrival")), room)

    def _fetch_word(self) -> None:
        self.f.set(field("arrival"), self._add(self._next_request(), self._period))
        self.f.add_to(field("next_word"), 1)

    def _take_word(self, cycle: str) -> None:
        """The oldest leaves the queue, and another may be asked for in the next cycle."""
        later = self._add(self.f.get(field("oldest_word")), self._depth)
        self.f.store("i64", self._add(cycle, 1), self._room(later))
        self.f.add_to(field("oldest_word"), 1)

    def _room(self, word: Term) -> str:
        return self.f.element(at.ROOMS, self.f.let(f"and i64 {word}, {at.ROOM_COUNT - 1}"), 8)

    def _previous(self, fact: int) -> str:
        return self.f.has_bits("i64", self.f.get(field("previous")), fact)

    def _add(self, first: Term, *rest: Term) -> str:
        for term in rest:
            first = self.f.let(f"add i64 {first}, {term}")
        return str(first)

    def _all(self, first: str, *rest: str) -> str:
        for test in rest:
            first = self.f.let(f"and i1 {first}, {test}")
        return first

    def _not(self, test: str) -> str:
        return self.f.let(f"xor i1 {test}, true")

    def _test(self, relation: str, first: Term, second: Term) -> str:
        return self.f.let(f"icmp {relation} i64 {first}, {second}")

    def _select(self, test: str, yes: Term, no: Term) -> str:
        return self.f.let(f"select i1 {test}, i64 {yes}, i64 {no}")

    def _extreme(self, kind: str, first: Term, second: Term) -> str:
        return self.f.let(f"call i64 @llvm.{kind}(i64 {first}, i64 {second})")
