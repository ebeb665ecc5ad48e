"""Circuits small enough to work out by hand, in a made-up library with round numbers."""

import gzip
import heapq
import random

import pytest

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates.hierarchy import Module
from rvhd.rtl_model.gates.liberty_syntax import evaluate
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.netlist import link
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
    return Library(path)


def build(library, inputs, outputs, gates, flip_flops=()):
    """Nets are numbered from 2. A gate is its name, its output and its inputs."""
    names = [cell.name for cell in library.cells]
    rows = [[names.index(name), *nets, 0, 0, 0][:6] for name, *nets in gates]
    nets = max(max(row[1:]) for row in [*rows, *([0, *f] for f in flip_flops)]) + 1
    mapped = Mapped(nets, inputs, outputs, rows, list(flip_flops), [], {})
    top = Module("", {name: name for name in (*inputs, *outputs)}, {}, "")
    return AnnotatedNetlist(link(top, {"": mapped}, library))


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
    assert (circuit.netlist.cell == library.buffer).sum() == 3
    assert spent(GateSimulator(circuit), a=1) == pytest.approx(3 * (PIN + 0.03) + 60 * (PIN + 0.01))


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
    (tmp_path / "other.lib").write_text(text)
    library = Library(tmp_path / "other.lib")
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
        (TEXT.replace("next_state", "other"), "no plain flip-flop"),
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
