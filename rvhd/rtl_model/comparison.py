"""Compares a batch of the simulator's records with what the hardware did, a column at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.isa import REGISTER_NAMES, InstructionSet
from rvhd.isa.encoding import OPERANDS
from rvhd.rtl_model.harness.base import Executed
from rvhd.simulator.records import DEVICE, HOST_CALL, REFUSED, TRAPPED, Batch

Columns = dict[str, NDArray[Any]]

_DECIMAL = ("start cycle", "cycles", "bytes read", "bytes written", "writes of a byte", "mcause")
_YES_OR_NO = ("traps", "halts")
#: What the retirement port gives of `mcause`.
_CAUSE_BITS = 0xF
_BYTES_IN_MASK = np.array([mask.bit_count() for mask in range(16)], np.uint32)


class Difference(NamedTuple):
    what: str
    simulator: str
    rtl: str


_UNFINISHED = Difference("finishes", "yes", "no")


class Divergence(NamedTuple):
    """The first record of a batch on which the two differ, and every way in which they do."""

    position: int
    differences: list[Difference]


class Expectations:
    """Says what the hardware must do for each record. Columns are zero where they do not apply."""

    def __init__(self, isa: InstructionSet) -> None:
        # Each array has an entry for each instruction, and last a zero for whatever traps.
        count = len(isa.by_mnemonic) + 1
        #: Where the word has the number of the first register written, and of the second.
        self._rd_shifts, self._rd_masks = np.zeros((2, 2, count), np.uint32)
        #: The bytes that it loads and stores.
        self._loads, self._stores = np.zeros((2, count), np.uint32)
        self._reads_rs1, self._reads_rs2 = np.zeros((2, count), np.uint32)
        #: The operand that points at a stream's result.
        self._destinations: dict[int, str] = {}
        for index, instruction in enumerate(isa):
            effects = instruction.effects
            self._reads_rs1[index] = "rs1" in effects.reads
            self._reads_rs2[index] = "rs2" in effects.reads
            for order, name in enumerate(effects.writes):
                self._rd_shifts[order, index] = OPERANDS[name].pieces[0].word_bit
                self._rd_masks[order, index] = 31
            if effects.access:
                sizes = self._loads if effects.access.stored is None else self._stores
                sizes[index] = effects.access.size
                if effects.access.modifies:
                    self._loads[index] = effects.access.size
            if effects.stream and effects.stream.destination:
                self._destinations[index] = effects.stream.destination.pointer

    def columns(self, batch: Batch) -> Columns:
        records = batch.records
        flags, word = records["flags"], records["word"]
        address, data = records["address"].copy(), records["data"].copy()
        traps = flags & TRAPPED != 0
        index = np.where(traps, len(self._loads) - 1, records["instruction"]).astype(np.intp)
        # The record of a compressed instruction has its 32-bit equivalent in `result2`.
        expanded = np.where(word & 0b11 != 0b11, records["result2"], word)
        register, second_register = expanded >> self._rd_shifts[:, index] & self._rd_masks[:, index]
        register[register == second_register] = 0
        loaded, stored = self._loads[index], self._stores[index]
        stored[flags & (DEVICE | REFUSED) != 0] = 0  # no memory port sees it
        is_load, is_store = loaded != 0, stored != 0
        write_address, stored_value = address * is_store, data * is_store
        if streams := [position for position, written in batch.written.items() if written]:
            stored[streams] = [len(batch.written[position]) for position in streams]
            for kind in np.unique(index[streams]).tolist():
                chosen = (index == kind) & (stored != 0)
                write_address[chosen] = records[self._destinations[kind]][chosen]
        return {
            "pc": records["pc"],
            "instruction word": word,
            "traps": traps,
            "mcause": (data & _CAUSE_BITS) * traps,
            "mtval": address * traps,
            "halts": flags & HOST_CALL != 0,
            "rs1 value": records["rs1"] * self._reads_rs1[index],
            "rs2 value": records["rs2"] * self._reads_rs2[index],
            "register written": register,
            "value written": records["result"] * (register != 0),
            "second register written": second_register,
            "second value written": records["result2"] * (second_register != 0),
            "load address": address * is_load,
            "bytes read": loaded,
            "value loaded": np.where(is_store, records["result"], data) * is_load,
            "write address": write_address,
            "bytes written": stored,
            "writes of a byte": stored,
            "value stored": stored_value,
            "start cycle": records["cycle"] + records["fetch_wait"],
            "cycles": records["cycles"],
        }


def with_own_waits(executed: Executed, batch: Batch, next_wait: int) -> Executed:
    """Moves each wait for a fetch from the instruction before it, where the hardware shows it.

    That hides no difference, since each instruction's start is compared as it is.
    """
    waits = np.append(batch.records["fetch_wait"], next_wait).astype(np.int64)
    moved = executed.cycles.astype(np.int64) - np.diff(waits)[: len(executed.cycles)]
    cycles = np.where(executed.cycles, np.maximum(moved, 0), 0).astype(np.uint64)
    return executed._replace(cycles=cycles)


def observed(executed: Executed, first_cycle: int) -> Columns:
    """The same columns for the hardware, whose clock started at the simulator's `first_cycle`."""
    issues, retired = executed.issues, executed.retired
    completes = retired["rvfi_trap"] == 0
    return {
        "pc": retired["rvfi_pc_rdata"],
        "instruction word": retired["rvfi_insn"],
        "traps": ~completes,
        "mcause": retired["rvfi_cause"],
        "mtval": retired["rvfi_tval"],
        "halts": retired["rvfi_halt"] != 0,
        "rs1 value": retired["rvfi_rs1_rdata"] * completes,
        "rs2 value": retired["rvfi_rs2_rdata"] * completes,
        "register written": retired["rvfi_rd_addr"],
        "value written": retired["rvfi_rd_wdata"],
        "second register written": retired["rvfi_rd2_addr"],
        "second value written": retired["rvfi_rd2_wdata"],
        "load address": retired["rvfi_mem_addr"] * (retired["rvfi_mem_rmask"] != 0),
        "bytes read": _BYTES_IN_MASK[retired["rvfi_mem_rmask"]],
        "value loaded": retired["rvfi_mem_rdata"],
        "write address": issues["address"],
        "bytes written": issues["size"],
        "writes of a byte": issues["writes"],
        "value stored": issues["head"],
        "start cycle": issues["cycle"] + np.uint64(first_cycle % (1 << 64)),
        "cycles": executed.cycles,
    }


def first_difference(
    batch: Batch, expected: Columns, executed: Executed, actual: Columns
) -> Divergence | None:
    count = len(executed.retired)
    unequal = np.zeros(count, bool)
    for name, column in actual.items():
        unequal |= column != expected[name][:count]
    position = int(unequal.argmax()) if unequal.any() else count
    in_stream = _stream_difference(batch, expected, executed.streamed, position)
    if in_stream:
        position = in_stream.position
    elif position == len(batch.records):
        return None
    elif position == count:
        return Divergence(position, [_UNFINISHED])
    differences = [
        Difference(name, _show(name, expected[name][position]), _show(name, column[position]))
        for name, column in actual.items()
        if column[position] != expected[name][position]
    ]
    if differences and differences[0].what in ("pc", "instruction word"):
        del differences[1:]  # the rest describes another instruction
    if in_stream:
        differences = in_stream.differences + differences
    return Divergence(position, differences)


def fault_differences(
    trap: tuple[int, int] | None, actual: tuple[np.void, np.void] | None
) -> list[Difference]:
    """Compare the instruction that ended a run. `trap` is its mcause and mtval, if it trapped."""
    if actual is None:
        return [_UNFINISHED]
    issue, retired = actual
    pairs = {
        "traps": (trap is not None, retired["rvfi_trap"]),
        "register written": (0, retired["rvfi_rd_addr"]),
        "bytes written": (0, issue["size"]),
    }
    if trap is None:
        pairs["halts"] = True, retired["rvfi_halt"]
    elif retired["rvfi_trap"]:
        pairs["mcause"] = trap[0] & _CAUSE_BITS, retired["rvfi_cause"]
        pairs["mtval"] = trap[1], retired["rvfi_tval"]
    return [Difference(n, _show(n, a), _show(n, b)) for n, (a, b) in pairs.items() if a != b]


def register_differences(expected: Sequence[int], actual: Sequence[int]) -> list[Difference]:
    return [
        Difference(f"register {name}", f"{ours:#010x}", f"{theirs:#010x}")
        for name, ours, theirs in zip(REGISTER_NAMES, expected, actual, strict=False)
        if ours != theirs
    ]


def _stream_difference(
    batch: Batch, expected: Columns, streamed: bytes, before: int
) -> Divergence | None:
    """The first wrong byte that a stream wrote, in the records ahead of position `before`."""
    offset = 0
    for position, written in batch.written.items():
        if position >= before:
            break
        if not streamed.startswith(written, offset):
            actual = streamed[offset : offset + len(written)].ljust(len(written))
            unequal = np.frombuffer(written, np.uint8) != np.frombuffer(actual, np.uint8)
            byte = int(unequal.argmax())
            where = f"byte at {int(expected['write address'][position]) + byte:#010x}"
            difference = Difference(where, f"{written[byte]:#04x}", f"{actual[byte]:#04x}")
            return Divergence(position, [difference])
        offset += len(written)
    return None


def _show(name: str, value: int) -> str:
    if name in _YES_OR_NO:
        return "yes" if value else "no"
    if name == "cycles" and not value:
        return "never starts another instruction"
    if name.endswith("register written"):
        return REGISTER_NAMES[value] if value else "none"
    return f"{int(value):,}" if name in _DECIMAL else f"{int(value):#010x}"
