"""Circuits small enough to work out by hand, in a made-up library with round numbers."""

import gzip
import heapq
import random
import re

import pytest

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates.hierarchy import Module
from rvhd.rtl_model.gates.liberty_syntax import evaluate
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.linking import add_buffers, join
from rvhd.rtl_model.gates.simulator import GateSimulator
from rvhd.rtl_model.gates.static_timing import AnnotatedNetlist
from rvhd.rtl_model.gates.synthesis import Mapped

# At 2 V, an edge on a 10 fF pin takes 0.02 pJ.
PIN = 0.02
# Inputs, function, delay in ps, and internal energy in fJ, which is the same for each input.
GATES = {
    "inv": ("A", "A'", 100, 10),
    "buf": ("A", "A", 150, 30),
    "nand": ("AB", "!(A B)", 70, 40),
    "xor": ("AB", "A^B", 130, 50),
    "aoi": ("ABC", "!(A*B + C)", 170, 60),
}


def both(*tables):
    return " ".join(f'{name}(scalar) {{ values("{value}"); }}' for name, value in tables)


def power(energy, related=""):
    return (
        f"internal_power() {{ {related} {both(('rise_power', energy), ('fall_power', energy))} }}"
    )


def cell(name, inputs, function, delay, energy, more="", on_pins=()):
    pins = "".join(
        f"pin({pin}) {{ direction: input; capacitance: 10; {dict(on_pins).get(pin, '')} }}\n"
        for pin in inputs
    )
    times = [(t, delay) for t in ("cell_rise", "cell_fall", "rise_transition", "fall_transition")]
    related = [f'related_pin: "{pin}";' for pin in ("K" if "K" in inputs else inputs)]
    arcs = "".join(f"timing() {{ {r} {both(*times)} }} {power(energy, r)}\n" for r in related)
    output = f'pin(Y) {{ direction: output; function: "{function}"; {arcs} }}'
    return f"cell({name}) {{ area: 5; cell_leakage_power: 2000; {more}\n{pins}{output} }}\n"


SETUP = f"timing() {{ timing_type: setup_rising; {both(('rise_constraint', 80))} }}"
TEXT = (
    '/* round numbers */ library(round) { time_unit: "1ps"; capacitive_load_unit(1, ff);\n'
    'leakage_power_unit: "1pW"; nom_voltage: 2;\n'
    + "".join(cell(name, *gate) for name, gate in GATES.items())
    + cell("dff", "DK", "S", 300, 100, 'ff(S, T) { next_state: "D"; clocked_on: "K"; }',
           {"K": power(70), "D": SETUP})
    + cell("icg", "EK", "K", 200, 90, "clock_gating_integrated_cell: latch_posedge;",
           {"K": "clock_gate_clock_pin: true;" + power(5)})
    + "}"
)  # fmt: skip


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("cells") / "round.lib.gz"
    path.write_bytes(gzip.compress(TEXT.replace("\n", "\r\n").encode("utf-8-sig")))
    return Library(path, ff_per_um=0, ohm_per_um=0)


def build(library, inputs, outputs, gates, flip_flops=(), length=0):
    """Nets are numbered from 2. A gate is its name, its output and its inputs."""
    names = [cell.name for cell in library.cells]
    rows = [[names.index(name), *nets, 0, 0, 0][:6] for name, *nets in gates]
    nets = max(max(row[1:]) for row in [*rows, *([0, *f] for f in flip_flops)]) + 1
    mapped = Mapped(nets, inputs, outputs, rows, list(flip_flops), [], {})
    top = Module("", {name: name for name in (*inputs, *outputs)}, {}, "")
    netlist = join(top, {"": mapped}, library)
    netlist.length[2 : netlist.inputs["clk"][0]] = length
    add_buffers(netlist)
    return AnnotatedNetlist(netlist)


def spent(gates, clock=False, **inputs):
    before = gates.totals.sum()
    for name, value in inputs.items():
        gates[name] = value
    gates.settle(clock)
    return gates.totals.sum() - before + clock * gates.idle_energy.sum()


def test_an_edge_pays_for_each_cell_and_each_pin(library):
    circuit = build(library, {"a": [2, 3]}, {"y": [5]}, [("nand", 4, 2, 3), ("inv", 5, 4)])
    gates = GateSimulator(circuit)
    assert spent(gates, a=0b01) == pytest.approx(PIN)
    assert spent(gates, a=0b11) == pytest.approx(PIN + 0.04 + PIN + 0.01)
    assert (gates["y"], spent(gates, a=0b11)) == (1, 0)
    assert circuit.longest_paths({"a": ((), True)}) == pytest.approx([0, 0.17, 0])
    assert circuit.netlist.by_node("leakage").sum() == pytest.approx(4)


@pytest.mark.parametrize(("detour", "energy"), [("inv", 0.01), ("buf", 0.03 + 2 * 0.05)])
def test_a_glitch_costs_two_edges_unless_it_is_shorter_than_the_gate(library, detour, energy):
    gates = GateSimulator(
        build(library, {"a": [2]}, {"y": [4]}, [(detour, 3, 2), ("xor", 4, 2, 3)])
    )
    assert spent(gates, a=1) == pytest.approx(3 * PIN + energy)
    assert gates["y"] == (detour == "inv")


def test_gated_flip_flops_cost_nothing_while_they_wait(library):
    circuit = build(library, {"d": [2], "e": [3]}, {"q": [5]}, [], [[4, 2, 3], [5, 4, 3]])
    gates = GateSimulator(circuit)
    waiting = 2 * (PIN + 0.005)
    clocked = waiting + 2 * 0.09 + 2 * 2 * (PIN + 0.07)
    assert spent(gates, True) == pytest.approx(waiting)
    assert spent(gates, True, d=1, e=1) == pytest.approx(waiting + 2 * PIN)
    assert (spent(gates, True), gates["q"]) == (pytest.approx(clocked + 0.1 + PIN), 0)
    assert (spent(gates, True), gates["q"]) == (pytest.approx(clocked + 0.1), 1)
    assert circuit.longest_paths({})[0] == pytest.approx(0.3 + 0.08)


def test_a_heavy_net_is_buffered(library):
    gates = [("inv", net, 2) for net in range(3, 63)]
    circuit = build(library, {"a": [2]}, {"y": list(range(3, 63))}, gates)
    assert circuit.netlist.is_buffer.sum() == 2
    assert spent(GateSimulator(circuit), a=1) == pytest.approx(2 * (PIN + 0.03) + 60 * (PIN + 0.01))


def test_a_wire_is_charged_and_delays_its_sinks(tmp_path):
    library = library_of(tmp_path, TEXT, ff_per_um=0.1)
    # 100 µm are 10 fF, as much as a pin, and 1 kΩ.
    circuit = build(library, {"a": [2]}, {"y": [4]}, [("inv", 3, 2), ("inv", 4, 3)], length=100)
    assert spent(GateSimulator(circuit), a=1) == pytest.approx((3 + 2) * PIN + 2 * 0.01)
    in_wires = (0.02 + 0.01) / 2
    assert circuit.longest_paths({"a": ((), False)})[0] == pytest.approx(2 * 0.1 + in_wires)


def test_a_long_wire_gets_a_buffer_even_to_a_port(tmp_path):
    library = library_of(tmp_path, TEXT, ff_per_um=0.1)
    netlist = build(library, {"a": [2]}, {"y": [3]}, [("inv", 3, 2)], length=5000).netlist
    assert netlist.is_buffer[netlist.outputs["y"]].all() and netlist.is_buffer.sum() == 2
    # There are three times as many cells, so every distance is √3 times as long.
    assert netlist.length.sum() == pytest.approx(2 * 5000 * 3**0.5, rel=0.001)


@pytest.mark.parametrize("enable", [1, 3])
def test_the_clock_tree_is_paid_for_only_while_it_runs(library, enable):
    flip_flops = [[net, 2, enable] for net in range(4, 64)]
    circuit = build(library, {"d": [2], "e": [3]}, {"q": list(range(4, 64))}, [], flip_flops)
    gates = GateSimulator(circuit)
    tree = 2 * (2 * (PIN + 0.03) + 60 * (PIN + 0.07))
    waiting = 2 * (PIN + 0.005) if enable == 3 else tree
    assert spent(gates, True) == pytest.approx(waiting)
    spent(gates, e=1)
    assert spent(gates, True) == pytest.approx(waiting + 2 * 0.09 + tree if enable == 3 else tree)
    spent(gates, d=1)
    spent(gates, True)
    assert gates["q"] == 2**60 - 1


def library_of(tmp_path, *texts, ff_per_um=0):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.lib").write_text(text)
    paths = (tmp_path / f"{number}.lib" for number in range(len(texts)))
    return Library(*paths, ff_per_um=ff_per_um, ohm_per_um=10)


def shifted(library):
    """What comes out of two gated flip-flops, the energy of the last cycle, and the Verilog."""
    circuit = build(library, {"d": [2], "e": [3]}, {"q": [5]}, [], [[4, 2, 3], [5, 4, 3]])
    gates, seen = GateSimulator(circuit), []
    for bit in (1, 0, 1, 1, 1, 1):
        spent(gates, d=bit, e=1)
        energy = spent(gates, True)
        seen.append(gates["q"])
    return seen, energy, circuit.netlist.verilog("top")


TIED = "pin(R) { direction: input; capacitance: 10; %s }"
STATE = 'next_state: "D"; clocked_on: "K"; }'
OTHER_CELLS = {
    "both outputs": (
        TEXT.replace(STATE, STATE + 'pin(N) { direction: output; function: "T"; }'),
        r"dff c\d+\(.D\(\S+\), .K\(\w+\), .Y",
    ),
    "the inverted output": (TEXT.replace('function: "S"', 'function: "T"'), "inv c"),
    "an inverted state": (TEXT.replace('next_state: "D"', 'next_state: "!D"'), "inv c"),
    "a reset": (
        TEXT.replace(STATE, 'clear: "!R"; ' + STATE + TIED % "").replace(
            power(70), power(70, 'when: "R*D";') + power(900, 'when: "!R*D";')
        ),
        r"dff .*\.R\(1'b1\)",
    ),
    "a set": (TEXT.replace(STATE, 'preset: "R"; ' + STATE + TIED % ""), r"dff .*\.R\(1'b0\)"),
    "a test pin": (
        TEXT.replace(
            "latch_posedge;",
            "latch_posedge_precontrol; dont_use: true;" + TIED % "clock_gate_test_pin: true;",
        ),
        r"icg .*\.R\(1'b0\)",
    ),
}


@pytest.mark.parametrize(("text", "wiring"), OTHER_CELLS.values(), ids=OTHER_CELLS)
def test_other_flip_flops_and_clock_gates_serve(library, tmp_path, text, wiring):
    seen, energy, verilog = shifted(library_of(tmp_path, text))
    assert seen == [0, 1, 0, 1, 1, 1] and re.search(wiring, verilog)
    assert energy == pytest.approx(shifted(library)[1])


def test_an_open_output_takes_its_own_energy(tmp_path):
    template = """power_lut_template(t) { variable_1: total_output_net_capacitance;
        variable_2: input_transition_time; variable_3: equal_or_opposite_output_net_capacitance;
        index_1("0, 10"); index_2("100"); index_3("0, 10"); }"""
    spare = """pin(N) { direction: output; function: "T";
        internal_power() { related_pin: K; power(t) { values("20, 25", "40, 45"); } } }"""
    text = TEXT.replace(STATE, STATE + spare).replace("nom_voltage", template + "nom_voltage")
    library = library_of(tmp_path, text)
    energy = library.cells[library.flip_flop].energy[1]
    assert library.tables.at(energy, 0.1, 0.01) == pytest.approx([0.12, 0.12])


COMBINATIONAL = TEXT[: TEXT.index("cell(dff)")] + "}"
# In ns, pF, nW and mV, so that its energies are in aJ.
SEQUENTIAL = (
    'library(round_seq) { time_unit: "1ns"; capacitive_load_unit(1, pf); voltage_unit: "1mV";\n'
    'leakage_power_unit: "1nW"; nom_voltage: 2000;\n'
    + cell("dff", "DK", "S", 0.3, 100e3, "ff(S, T) { " + STATE, {"K": power(70e3)})
    + cell("icg", "EK", "K", 0.2, 90e3, "clock_gating_integrated_cell: latch_posedge;",
           {"K": "clock_gate_clock_pin: true;" + power(5e3)})
    + "}"
).replace("capacitance: 10", "capacitance: 0.01").replace("power: 2000", "power: 2")  # fmt: skip


def test_a_library_in_several_files_each_with_its_own_units(library, tmp_path):
    joined = library_of(tmp_path, COMBINATIONAL, SEQUENTIAL)
    assert shifted(joined)[:2] == (shifted(library)[0], pytest.approx(shifted(library)[1]))
    stored = joined.cells[joined.flip_flop]
    assert stored.leakage == pytest.approx(2)
    assert joined.tables.at(stored.delay[1, 1, 1], 0.1, 0.01) == pytest.approx(0.3)
    turned = library_of(tmp_path, SEQUENTIAL, COMBINATIONAL, SEQUENTIAL)
    assert (turned.name, turned.digest) == ("round and 1 more", joined.digest)
    assert turned.genlib() == joined.genlib()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (SEQUENTIAL.replace("voltage: 2000", "voltage: 1800"), r"1.lib: .*1.8 V, but \S+ is for 2"),
        (TEXT, "1.lib: .*cell 'aoi' is in an earlier file too"),
        (COMBINATIONAL, "no flip-flop .* give each with --liberty"),
    ],
    ids=["voltage", "repeated", "missing"],
)
def test_files_that_make_no_library_are_refused(tmp_path, other, message):
    with pytest.raises(RvhdError, match=message):
        library_of(tmp_path, COMBINATIONAL, other)


def by_event_queue(gates, values, changes):
    """The usual way to simulate, with inertial delays. Gives the energy."""
    queue, due, energy = [(1, net, value) for net, value in changes.items()], {}, 0.0
    due.update((event[1], event) for event in queue)
    heapq.heapify(queue)
    while queue:
        now, fed = queue[0][0], []
        while queue and queue[0][0] == now:
            event = _, net, value = heapq.heappop(queue)
            if due.get(net) is event and due.pop(net)[2] != values[net]:
                values[net] = value
                energy += sum(GATES[g[0]][3] for g in gates if g[1] == net) / 1000
                energy += PIN * sum(g[2:].count(net) for g in gates)
                fed += [g for g in gates if net in g[2:]]
        for name, output, *inputs in fed:
            value = logic(name, *(values[net] for net in inputs))
            if value == values[output]:
                due.pop(output, None)
            elif output not in due:
                due[output] = now + GATES[name][2], output, value
                heapq.heappush(queue, due[output])
    return energy


def logic(name, a, b=0, c=0):
    return {"inv": 1 - a, "nand": 1 - a * b, "xor": a ^ b, "aoi": 1 - (a & b | c)}[name]


@pytest.mark.parametrize("seed", range(3))
def test_random_logic_costs_what_an_event_queue_says(library, seed):
    chance, gates, values = random.Random(seed), [], dict.fromkeys(range(2, 10), 0)
    for net in range(10, 70):
        name = chance.choice(["inv", "nand", "xor", "xor", "aoi"])
        inputs = chance.sample(range(net - 8, net), len(GATES[name][0]))
        gates.append((name, net, *inputs))
        values[net] = logic(name, *(values[n] for n in inputs))
    circuit = build(library, {"a": list(range(2, 10))}, {"y": list(range(10, 70))}, gates)
    simulator, ours, theirs = GateSimulator(circuit), 0, 0
    for _ in range(100):
        word = chance.getrandbits(8)
        ours += spent(simulator, a=word)
        theirs += by_event_queue(gates, values, {2 + bit: word >> bit & 1 for bit in range(8)})
        assert simulator["y"] == sum(values[net] << net - 10 for net in range(10, 70))
    # Edges that arrive at the very same picosecond may be taken in either order.
    assert ours == pytest.approx(theirs, rel=0.02)


def inverter_of(tmp_path, text):
    library = library_of(tmp_path, text)
    return library.tables, next(cell for cell in library.cells if cell.name == "inv")


def test_power_is_averaged_over_states_and_summed_over_supplies(tmp_path):
    parts = [("VDD", "A", 10), ("VDD", "!A", 20), ("VSS", "A", 3), ("VSS", "!A", 5)]
    parts = [(f'related_pg_pin: {pin}; when: "{state}";', value) for pin, state, value in parts]
    related = 'related_pin: "A";'
    text = TEXT.replace(power(10, related), "".join(power(v, related + a) for a, v in parts))
    leaks = "".join(f"leakage_power() {{ {a} value: {v}; }}" for a, v in parts)
    tables, inverter = inverter_of(tmp_path, text.replace("cell_leakage_power: 2000;", leaks))
    assert tables.at(inverter.energy[0], 0.1, 0.01) == pytest.approx([0.019, 0.019])
    assert inverter.leakage == pytest.approx(0.019)


def test_a_cell_without_leakage_has_the_default(tmp_path):
    text = TEXT.replace("cell_leakage_power: 2000;", "")
    text = text.replace("nom_voltage", "default_cell_leakage_power: 700; nom_voltage")
    assert inverter_of(tmp_path, text)[1].leakage == pytest.approx(0.7)


def test_templates_for_time_and_for_power_may_share_a_name(tmp_path):
    templates = """
        lu_table_template(t) { variable_1: total_output_net_capacitance; index_1("0, 20"); }
        power_lut_template(t) { variable_1: input_transition_time; index_1("0, 400"); }
    """
    text = TEXT.replace("nom_voltage", templates + "nom_voltage")
    text = text.replace('(scalar) { values("100")', '(t) { values("100, 200")')
    text = text.replace('(scalar) { values("10")', '(t) { values("10, 50")')
    tables, inverter = inverter_of(tmp_path, text)
    assert tables.at(inverter.delay[0, 0, 1], 0.1, 0.01) == pytest.approx(0.15)
    assert tables.at(inverter.energy[0, 0], 0.1, 0.01) == pytest.approx(0.02)


def test_liberty_functions():
    pins = {"A": 0b10101010, "B": 0b11001100, "C": 0b11110000}
    for function, truth in {
        "A B + C": 0xF8,
        "A&!B|C'": 0x2F,
        "(A+B)'^C": 0xE1,
        "A*B^C": 0x28,
    }.items():
        assert evaluate(function, pins) & 0xFF == truth


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no library group"),
        ("module core; endmodule", "cannot make sense of 'module core"),
        (TEXT[:-1], "ends inside the group library"),
        (TEXT.replace("next_state", "other"), "no flip-flop"),
        (TEXT.replace("internal_power", "other"), "with timing and power tables"),
        (TEXT.replace("nom_voltage", "other"), "'nom_voltage' is missing"),
        (TEXT.replace("A^B", "A^(B"), "cell 'xor': cannot make sense of the function"),
        (TEXT.replace('"130"', '"nan"'), "not a number"),
        (TEXT.replace("voltage: 2", "voltage: nan"), "the voltage is nan"),
        (TEXT.replace("voltage: 2", "voltage: 0"), "the voltage is 0"),
        (TEXT.replace("area: 5", "area: -5"), "cell 'inv': its area is -5"),
        (TEXT.replace("area: 5;", ""), "cell 'inv': 'area' is missing"),
        (TEXT.replace("power: 2000", "power: inf"), "its leakage is inf"),
        (TEXT.replace("capacitance: 10", "capacitance: -1"), "a capacitance is -1"),
        (TEXT.replace("(scalar)", "(lost)"), "cell 'inv': 'lost' is missing"),
        (TEXT.replace('"1ps"', '"0ps"'), "the unit '0ps'"),
    ],
)
def test_a_bad_library_is_refused(tmp_path, text, message):
    (tmp_path / "bad.lib").write_text(text)
    with pytest.raises(RvhdError, match=f"bad.lib: .*{message}"):
        Library(tmp_path / "bad.lib")
