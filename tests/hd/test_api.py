"""Indexing, memory, item memories, reports and errors."""

import copy
import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rvhd import Report, RvhdError, System, hd

DIM = 200
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def space():
    return hd.Space(DIM)


@pytest.fixture
def values():
    return np.random.default_rng(0).integers(-99, 100, (4, 3, DIM))


INDEXES = [
    1,
    (-1, 2),
    np.s_[::-2, 1:],
    np.s_[..., 1, :],
    np.s_[:, None],
    np.s_[1, :, :],
    [3, 0],
    ([0, 1], [2, 0]),
    np.arange(12).reshape(4, 3) % 5 == 0,
]


@pytest.mark.parametrize("index", INDEXES, ids=str)
@pytest.mark.parametrize("is_stack", [False, True])
def test_indexing_is_numpys(space, values, index, is_stack):
    x = hd.stack(map(space.from_numpy, values)) if is_stack else space.from_numpy(values)
    picked, expected = x[index], values[index]
    assert_array_equal(picked.numpy(), expected)
    for vectors, part in ((x, picked), (values, expected)):
        vectors += vectors[0, 0] * 1  # shows in a view, and not in a copy
        part += part
        part *= -1
        vectors[index] -= vectors[1, 1] * 2
        vectors[1:] = vectors[:-1]
    assert_array_equal(x.numpy(), values)
    assert_array_equal(picked.numpy(), expected)


def test_joined_and_copied_vectors_keep_their_values(space, values):
    x = space.from_numpy(values)
    copies = hd.stack(list(x)), hd.cat([x[:, :1], x[:, 1:]], dim=-2), copy.deepcopy(x)
    x[...] = space.from_numpy(np.ones(DIM, bool))
    assert (x.reshape(-1, DIM).numpy() == -1).all()
    for each in copies:
        assert_array_equal(np.asarray(each), values)


def test_an_update_to_a_row_of_a_selection_reaches_the_selection(space, values):
    original = space.from_numpy(values)
    for picked in (original[[0, 1, 2, 3]], hd.cat([original[:2], original[2:]])):
        for row in list(picked):
            hd.update(row[1], original[0, 0], 2)
        assert_array_equal(picked.numpy(), values + np.outer([0, 2, 0], values[0, 0]))
    assert_array_equal(original.numpy(), values)


def test_a_row_of_a_stack_looks_only_at_its_own_storage(space, values):
    originals = [space.from_numpy(row) for row in values.reshape(-1, DIM)][::-1]
    rows = list(hd.stack(originals))
    for original in originals:
        original *= 0
    assert (hd.stack(rows[::-1]).reshape((4, 3, DIM)) == values).all()
    assert len(hd.stack(originals)[5].storages) == 1
    assert not (sum(rows) != values.sum((0, 1))).any()


def test_a_lookup_table_costs_neither_cycles_nor_memory(space):
    items = space.random(27)
    before = space.report()
    text = items[np.zeros((100, 100), int)]
    assert text.shape == (100, 100, DIM)
    assert space.report().cycles == before.cycles
    assert space.report().description["data_bytes"] == before.description["data_bytes"]


@pytest.mark.parametrize("system", [None, System(memory_bytes=16 << 10)], ids=["open", "small"])
def test_dropped_vectors_make_room(system):
    space, sizes = hd.Space(4000, system=system), []
    items = space.random(8)
    for _ in range(30):
        total = hd.multiset(items + items)
        sizes.append(space.report().description["data_bytes"])
    assert sizes[-1] == sizes[4]
    assert_array_equal(total.numpy(), 2 * items.numpy().sum(0))


def test_an_item_memory_finds_the_first_of_the_nearest(space):
    items = space.random(3)
    memory = hd.ItemMemory(items, ["a", "b", ("c", 1)])
    memory.add(items[1], "b again")
    noisy = 2 * items + space.random(3)
    assert memory.nearest(noisy) == ["a", "b", ("c", 1)]
    assert_array_equal(memory.cleanup(noisy).numpy(), items.numpy())
    memory.add(new := space.random())
    assert (memory.nearest(new), len(memory)) == (4, 5)
    assert hd.nearest(items[0], hd.stack([50 * (items[0] + items[1]), 1 * items[0]])) == 1


def test_an_item_memory_finds_each_norm_once_and_hands_out_copies(space, values):
    items, memory = space.from_numpy(values.reshape(-1, DIM)), hd.ItemMemory()
    with space.measure() as span:
        for number, item in enumerate(items):
            memory.add((number + 1) * item)
            assert memory.nearest(item) == number
    comparisons, norms = sum(range(len(items) + 1)), 2 * len(items)
    assert span.report.by_instruction["hv.dot.h"].count == comparisons + norms
    found = memory.cleanup(items[0])
    found *= -1
    assert memory.nearest(items) == list(range(len(items)))
    assert_array_equal(memory.cleanup(items[0]).numpy(), values[0, 0])


def test_negating_bits_costs_a_bind_and_normalizing_them_a_copy(space):
    def cycles(operation):
        with space.measure() as span:
            operation(x)
        return span.report.cycles

    x = space.random()
    assert cycles(lambda x: -x) == cycles(lambda x: x * x)
    assert cycles(hd.normalize) == cycles(copy.copy)


def test_blocks_nest_and_add_up(space):
    x = space.random(10)
    with space.measure() as outer:
        with space.measure() as first:
            hd.bind(x, x[0])
        with space.measure() as second:
            hd.multiset(x)
        with space.measure() as nothing:
            x.numpy()
    hd.permute(x)
    assert isinstance(outer.report, Report)
    assert outer.report.cycles == first.report.cycles + second.report.cycles
    assert first.report.by_instruction["hv.bind.p"].count == 10
    assert 0 < first.report.energy_pj < outer.report.energy_pj
    assert nothing.report.cycles == 0


def test_a_space_is_sound_after_ctrl_c(monkeypatch):
    x = hd.Space(DIM, lanes="none").random(50)
    machine = x.guest.machine

    def interrupted(*arguments):
        machine.prepare_call(*arguments)
        if machine.run(2000).reason == "limit":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(machine, "call", interrupted)
        hd.multiset(x)
    assert_array_equal(hd.multiset(x).numpy(), x.numpy().sum(0))


def test_the_baseline_bundles_in_under_a_cycle_an_element():
    """A weak baseline would flatter the unit."""
    space = hd.Space(4096, lanes="none")
    x = space.random(100)
    with space.measure() as span:
        hd.multiset(x)
    assert span.report.cycles < 0.75 * 100 * 4096


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.random(2) * s.random(3), r"\(2,\) and \(3,\) do not broadcast"),
        (lambda s: s.random() + hd.Space(DIM).random(), "different spaces"),
        (lambda s: hd.bind(s.random(), np.ones(DIM)), "not ndarray; Space.from_numpy"),
        (lambda s: hd.multiset([s.random()]), "hd.stack"),
        (lambda s: hd.multiset(s.random()), "names no axis"),
        (lambda s: hd.update(s.random(), s.random()), "bits cannot hold a sum"),
        (lambda s: hd.update(s.empty(), s.random(2)), "does not fit"),
        (lambda s: hd.update(s.empty(), s.random(), 0.5), "must be a whole number"),
        (lambda s: hd.hamming_similarity(s.empty(), s.random()), "bits with integers"),
        (lambda s: hd.stack([s.empty(), s.random()]), "bits with integers"),
        (lambda s: hd.cat([s.random(2), s.random(2)[None]]), "cannot join the shapes"),
        (lambda s: hd.ngrams(s.random(2), 3), "n must be a whole number from 1 to 2"),
        (lambda s: hd.nearest(s.random(), s.random(0)), "no vectors"),
        (lambda s: hd.ItemMemory().nearest(s.random()), "is empty"),
        (lambda s: hd.ItemMemory(s.random(2), ["a"]), "as many labels"),
        (lambda s: s.random(2)[:, 0], "picks whole vectors"),
        (lambda s: s.random(2).__setitem__(0, s.empty()), "integers among bits"),
        (lambda s: s.random(2) * [1, 2], "last axis of size 1"),
        (lambda s: hd.threshold(s.empty(), np.zeros(DIM)), "applies to a whole vector"),
        (lambda s: s.random(-1), "number of vectors"),
        (lambda s: s.random(1 << 24), "smaller batches; cannot allocate"),
        (lambda s: s.from_numpy(np.ones(DIM + 1)), "must end with the dimension, 200"),
        (lambda s: s.from_numpy(np.full(DIM, np.nan)), "must be a whole number"),
        (lambda s: s.from_numpy(np.full(DIM, 65536)), "from -32,766 to 32,766"),
        (lambda s: s.from_numpy(np.zeros(DIM), "bits"), "zeros and ones as booleans"),
        (lambda s: pickle.dumps(s.random()), "save their .numpy"),
        (lambda s: hd.Space(0), "dim must be"),
        (lambda s: hd.Space(core="ibex", lanes=256), "cannot have a hypervector unit"),
    ],
)
def test_mistakes_are_named(space, mistake, message):
    with pytest.raises(RvhdError, match=message):
        mistake(space)


@pytest.mark.parametrize(
    ("name", "least"),
    [("records", 0.9), ("gestures", 0.9), ("languages", 0.85), ("clustering", 0.7)],
)
def test_examples_learn(name, least, capsys):
    runpy.run_path(str(ROOT / "examples" / "hd" / f"{name}.py"), run_name="__main__")
    first, *report = capsys.readouterr().out.splitlines()
    assert float(first.removeprefix("accuracy ").removesuffix("%")) > 100 * least
    assert any("hv.bundle.p" in line for line in report)


@pytest.mark.parametrize(
    ("column", "system"), list(enumerate([{}, {"lanes": "none"}, {"core": "ibex"}]))
)
@pytest.mark.slow
def test_the_documented_cycles(column, system):
    page = (ROOT / "docs" / "hypervectors.md").read_text("utf-8")
    rows = re.findall(r"^\| `(hd\..*)` \| ([\d,]+) \| ([\d,]+) \| ([\d,]+) \|$", page, re.M)
    assert len(rows) == 9
    space = hd.Space(10_000, energy="counts", **system)
    x = space.random(100)
    names = {"hd": hd, "x": x, "sums": x[:26] + x[26:52]}
    for operation, *cycles in rows:
        with space.measure() as span:
            eval(operation, names)
        assert f"{span.report.cycles:,}" == cycles[column], operation
