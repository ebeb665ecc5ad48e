"""A netlist that runs: set its inputs, clock it, read its outputs, and see what that cost."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates import native
from rvhd.rtl_model.gates.liberty_cells import PINS
from rvhd.rtl_model.gates.lookup_tables import Integers
from rvhd.rtl_model.gates.netlist import CLOCK, SRAM, Netlist, sinks
from rvhd.rtl_model.gates.static_timing import AnnotatedNetlist

#: The room for the edges of one pass, and for the ends of their lists.
_EDGE_CAPACITY = 1 << 25


class GateSimulator:
    """Flip-flops and inputs start at zero. Each port is a run of little-endian 32-bit words."""

    def __init__(self, annotated: AnnotatedNetlist) -> None:
        netlist = self.netlist = annotated.netlist
        count = len(netlist.cell)
        input_nodes, self.inputs = _words(netlist.inputs)
        output_nodes, self.outputs = _words(netlist.outputs)
        self.input_bytes = bytearray(len(input_nodes) // 8)
        self.output_bytes = bytearray(len(output_nodes) // 8)
        self.has_asynchronous_reset = bool((netlist.cell == netlist.library.resettable).any())
        #: The energy of each of the netlist's components so far, in pJ, without `idle_energy`.
        self.totals = np.zeros(len(netlist.components))
        #: What each component's cells on the ungated clock take every cycle.
        self.idle_energy = np.bincount(
            netlist.component, annotated.clock_energies, len(netlist.components)
        )

        nodes = np.zeros(count, native.NODE)
        nodes["pins"] = netlist.pins
        nodes["component"] = netlist.component
        nodes["truth"] = netlist.by_node("truth")
        nodes["energies"] = annotated.energies
        nodes["energies"][:2] = 0  # the constants
        nodes["delays"] = np.clip(np.rint(annotated.delays.max(axis=2) * 1000), 1, 0xFFFF)
        order, starts = sinks(np.where(netlist.is_clocked[:, None], 0, netlist.pins))
        nodes["first_sink"] = starts[:-1]
        nodes["last_sink"] = starts[1:]

        domains, flip_flops = _clock_domains(netlist)
        arrays: dict[str, NDArray[Any]] = {
            "nodes": nodes,
            "states": self._first_states(nodes),
            "sinks": (order // PINS).astype(np.int32),
            "waiting": np.zeros(count // 64 + 1, np.uint64),
            "edges": np.zeros(_EDGE_CAPACITY, np.int32),
            "moved": np.zeros(count, np.int32),
            "domains": domains.astype(np.int32),
            "stored": flip_flops.astype(np.int32),
            "inputs": np.frombuffer(self.input_bytes, np.uint32),
            "inputs_seen": np.zeros(len(input_nodes) // 32, np.uint32),
            "input_nodes": input_nodes,
            "outputs": np.frombuffer(self.output_bytes, np.uint32),
            "output_nodes": output_nodes,
            "totals": self.totals,
        }
        arrays["edges"][0] = native.END
        counts = [len(arrays[name]) for name in ("waiting", "domains", "inputs", "outputs")]
        addresses = [arrays[name].ctypes.data for name in native.ARRAYS]
        self._arrays = arrays  # the block holds only their addresses
        self._block = np.array([*addresses, *counts, _EDGE_CAPACITY], np.int64)
        self._address = self._block.ctypes.data
        self._library = native.library()
        self._settle = native.Settle(self._library["settle"])
        #: The words of each SRAM, by the start of its ports' names.
        self._srams: dict[str, dict[int, int]] = {
            name.removesuffix("RD_DATA"): {} for name in self.inputs if name.startswith(SRAM)
        }
        self._states_at_start = arrays["states"].copy()
        self.settle()

    def clear(self) -> None:
        """Put flip-flops and inputs back to zero, as an asynchronous reset does."""
        self._arrays["states"][:] = self._states_at_start
        self._arrays["inputs"][:] = self._arrays["inputs_seen"][:] = 0
        self.settle()

    def __getitem__(self, output: str) -> int:
        return int.from_bytes(self.output_bytes[self.outputs[output]], "little")

    def __setitem__(self, input: str, value: int) -> None:
        """The value takes effect at the next `settle`. An input that is not there is ignored."""
        if place := self.inputs.get(input):
            value &= (1 << len(self.netlist.inputs[input])) - 1
            self.input_bytes[place] = value.to_bytes(place.stop - place.start, "little")

    def settle(self, clock: bool = False) -> None:
        """Propagate the inputs. With `clock`, flip-flops first take what they saw before."""
        if clock and self._srams:
            self._clock_srams()
        if self._settle(self._address, clock):
            raise RvhdError("the netlist makes more than 16 million edges in one cycle")

    def _clock_srams(self) -> None:
        for name, words in self._srams.items():
            if self[f"{name}RD_EN"]:
                self[f"{name}RD_DATA"] = words.get(self[f"{name}RD_ADDR"], 0)
            if mask := self[f"{name}WR_EN"]:
                address = self[f"{name}WR_ADDR"]
                words[address] = words.get(address, 0) & ~mask | self[f"{name}WR_DATA"] & mask

    def _first_states(self, nodes: NDArray[Any]) -> NDArray[np.int32]:
        states = np.array(nodes["truth"] & self.netlist.is_clocked, np.int32)
        states[1] = 1
        for start, stop in pairwise(self.netlist.levels):
            rows = (states[nodes["pins"][start:stop]] << np.arange(PINS)).sum(axis=1)
            states[start:stop] = nodes["truth"][start:stop] >> rows & 1
        return states


def _clock_domains(netlist: Netlist) -> tuple[Integers, Integers]:
    """The domains as `native` reads them, and the flip-flops in the order of their domains."""
    flip_flops = np.flatnonzero(netlist.is_flip_flop)
    clocks = netlist.sources[netlist.pins[:, 1]]
    flip_flops = flip_flops[np.argsort(clocks[flip_flops], kind="stable")]
    gates, first, sizes = np.unique(clocks[flip_flops], return_index=True, return_counts=True)
    gates[gates == netlist.inputs[CLOCK]] = 1  # always enabled, and paid for by `idle_energy`
    enables = np.where(gates == 1, 1, netlist.pins[gates, 0])
    return np.stack([enables, gates, first, first + sizes], axis=1), flip_flops


def _words(ports: Mapping[str, Integers]) -> tuple[NDArray[np.int32], dict[str, slice]]:
    """The node of each bit, padded to whole words, and the bytes of each port."""
    nodes: list[int] = []
    places = {}
    for name, bits in ports.items():
        start = len(nodes)
        nodes += [*bits.tolist(), *[0] * (-len(bits) % 32)]
        places[name] = slice(start // 8, len(nodes) // 8)
    return np.array(nodes, np.int32), places
