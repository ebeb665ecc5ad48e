"""Every operation against plain NumPy, with the unit at two widths, without it, and on Ibex."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rvhd import hd

SYSTEMS = [{"lanes": 32}, {"lanes": 1024}, {"lanes": "none"}, {"core": "ibex"}]
KINDS = st.sampled_from(["bits", "integers"])
BATCHES = st.sampled_from([((), ()), ((3,), ()), ((), (2,)), ((2, 1), (3,)), ((0,), (1,))])
quick = settings(max_examples=10)


@cache
def space_of(dim, system):
    return hd.Space(dim, energy="counts", **SYSTEMS[system])


@pytest.fixture(params=[(1, 0), (77, 1), (77, 3), (1024, 2), (1061, 0)], ids=str)
def space(request):
    return space_of(*request.param)


@pytest.fixture(params=[0, 2], ids=["unit", "scalar"])
def small(request):
    return space_of(1061, request.param)


def draw(space, random, kind, batch, largest=100):
    """Hypervectors, and the same as int64."""
    shape = (*batch, space.dim)
    if kind == "bits":
        values = random.choice([-1, 1], shape)
    else:
        values = random.integers(-largest, largest + 1, shape) * (random.random(shape) < 0.8)
    return space.from_numpy(values, kind), values


def same(vectors, expected, kind):
    assert (vectors.kind, vectors.shape) == (kind, expected.shape)
    assert_array_equal(vectors.numpy(), expected)
    size = vectors.guest.size(kind)
    assert not any(storage.rows[:, size:].any() for storage in vectors.storages), "padding"


RANDOM = st.integers(0, 2**32).map(np.random.default_rng)


def test_elementwise_operations(space):
    @quick
    @given(RANDOM, KINDS, KINDS, BATCHES, st.integers(-300, 300), st.integers(-2000, 2000))
    def check(random, first, second, batches, weight, shifts):
        (x, a), (y, b) = (
            draw(space, random, first, batches[0]),
            draw(space, random, second, batches[1]),
        )
        same(x, a, first)
        same(hd.bind(x, y), a * b, "bits" if first == second == "bits" else "integers")
        same(hd.bundle(x, y), a + b, "integers")
        same(x - y, a - b, "integers")
        same(-x, -a, first)
        same(weight * x, weight * a, "integers")
        same(hd.update(x + y, y, weight), a + b + weight * b, "integers")
        same(hd.threshold(x, weight // 8), np.where(a < weight // 8, -1, 1), "bits")
        same(hd.normalize(x), np.where(a < 0, -1, 1), "bits")
        ties, coin = draw(space, random, "bits", ())
        same(hd.normalize(x, ties), np.where(a == 0, coin, np.sign(a)), "bits")
        same(hd.permute(x, shifts), np.roll(a, shifts, -1), first)

    check()


@pytest.mark.parametrize("kind", ["bits", "integers"])
def test_permutations_at_the_edges_of_words(space, kind):
    x, a = draw(space, np.random.default_rng(0), kind, (), 32766)
    for shifts in (0, 1, 2, 3, 5, 16, 17, 31, 32, 33, 64, 1024, -1, -5, -32, -37):
        same(hd.permute(x, shifts), np.roll(a, shifts), kind)


def test_sequences(space):
    @quick
    @given(RANDOM, KINDS, KINDS, BATCHES, st.integers(1, 20), st.integers(1, 4))
    def check(random, first, second, batches, length, n):
        x, a = draw(space, random, first, (*batches[0], length), 5)
        y, b = draw(space, random, second, (*batches[1], length), 5)
        n = min(n, length)
        same(hd.multiset(x), a.sum(-2), "integers")
        same(hd.multiset(x, dim=0), a.sum(0), "integers")
        same(hd.hash_table(x, y), (a * b).sum(-2), "integers")
        grams = [
            np.prod([np.roll(a[..., i + j, :], n - 1 - j, -1) for j in range(n)], 0)
            for i in range(length - n + 1)
        ]
        same(hd.ngrams(x, n), np.sum(grams, 0), "integers")
        same(hd.bind_sequence(x[..., :n, :]), grams[0], first)
        same(hd.multibind(x[..., :n, :]), a[..., :n, :].prod(-2), first)

    check()


def test_long_bundles_fill_every_level_of_the_scalar_counters(small):
    x, a = draw(small, np.random.default_rng(0), "bits", (600,))
    for count in (0, 62, 127, 253, 254, 255, 508, 600):
        same(hd.multiset(x[:count]), a[:count].sum(0), "integers")
        same(hd.multiset(x[np.zeros(count, int)]), count * a[0], "integers")


def test_similarities(space):
    shapes = [((), ()), ((), (4,)), ((3,), ()), ((2, 3), (4,)), ((2, 3), (2, 4)), ((), (2, 4))]
    shapes += [((3,), (2, 4)), ((0,), (2,))]

    @settings(quick, max_examples=20)
    @given(RANDOM, KINDS, KINDS, st.sampled_from(shapes), st.sampled_from([0, 1, 200, 32766]))
    def check(random, first, second, batches, largest):
        x, a = draw(space, random, first, batches[0], largest)
        y, b = draw(space, random, second, batches[1], largest)

        def products(p, q):
            return p @ (q if q.ndim == 1 else q.swapaxes(-1, -2))

        def unit(p):
            return p / np.linalg.norm(p, axis=-1, keepdims=True).clip(1e-9)

        assert_array_equal(hd.dot_similarity(x, y), products(a, b), strict=True)
        cosines = products(unit(a), unit(b))
        assert hd.cosine_similarity(x, y).shape == cosines.shape
        assert_allclose(hd.cosine_similarity(x, y), cosines, rtol=0, atol=1e-6)
        if b.ndim > 1:
            chosen = np.take_along_axis(cosines, hd.nearest(x, y)[..., None], -1)[..., 0]
            assert_allclose(chosen, cosines.max(-1), rtol=0, atol=1e-6)
        if first == second and b.ndim == 2:
            assert_array_equal(hd.hamming_similarity(x, y), (a[..., None, :] == b).sum(-1))

    check()


def test_the_largest_dot_products_are_exact(small):
    x = small.from_numpy(np.full((2, small.dim), 32766) * [[1], [-1]])
    assert_array_equal(hd.dot_similarity(x[0], x), [32766**2 * small.dim, -(32766**2) * small.dim])
    assert_allclose(hd.cosine_similarity(x[0], x), [1, -1], atol=1e-6)


def test_random_vectors_are_xorshift_on_every_system():
    state, words = int(np.random.SeedSequence(7).generate_state(1)[0]), []
    for _ in range(6):
        for shift in (13, -17, 5):
            state ^= (state << shift if shift > 0 else state >> -shift) & 0xFFFFFFFF
        words.append(state * 0x9E3779BB & 0xFFFFFFFF)
    bits = (np.array(words)[:, None] >> np.arange(32) & 1).reshape(2, 96)[:, :77]
    levels = []
    for system in SYSTEMS:
        space = hd.Space(77, seed=7, **system)
        same(hd.stack([space.random(), space.random(1)[0]]), 1 - 2 * bits, "bits")
        levels.append(space.level(5).numpy())
        assert_array_equal(levels[-1], levels[0])


def test_no_random_vectors_bind_to_another():
    """They are independent over GF(2). Those of a linear generator have the rank of its state."""
    rows = [int.from_bytes(np.packbits(row < 0)) for row in space_of(1024, 2).random(200).numpy()]
    while rows:
        pivot = rows.pop()
        assert pivot
        rows = [min(row, row ^ pivot) for row in rows]


def test_levels_grow_apart_evenly():
    space = hd.Space(10_000)
    levels, steps = space.level(11).numpy().astype(int), np.arange(11)
    assert_allclose(levels @ levels.T / 10_000, 1 - abs(steps[:, None] - steps) / 10, atol=0.04)
    assert space.level(1).shape == (1, 10_000)


def test_an_update_gives_a_repeated_index_every_term(small):
    random = np.random.default_rng(0)
    index, weights = random.integers(0, 3, 30), random.integers(-9, 10, 30)
    for kind in ("bits", "integers"):
        (x, a), sums = draw(small, random, kind, (30,), 300), np.zeros((3, small.dim), int)
        np.add.at(sums, index, weights[:, None] * a)
        same(hd.update(small.empty(3), x, weights, index), sums, "integers")
        same(hd.update(small.empty(3), x, weights[:, None], index), sums, "integers")
        for levels in (weights, weights[:, None]):
            same(hd.threshold(x, levels), np.where(a < weights[:, None], -1, 1), "bits")
        same(weights[:, None] * x, weights[:, None] * a, "integers")


def test_overflow_is_refused_and_changes_nothing(small):
    ones = np.ones(small.dim, int)
    large, bits = small.from_numpy(20_000 * ones), small.from_numpy(ones, "bits")
    there_and_back = hd.stack([large, large, -large])
    for operation in (
        lambda: large + large,
        lambda: -large - large,
        lambda: large * large,
        lambda: 2 * large,
        lambda: hd.multiset(there_and_back),
        lambda: hd.update(large, bits, 12_767),
        lambda: hd.update(large[None], bits, [12_000, 12_000, -12_000], [0, 0, 0]),
    ):
        with pytest.raises(hd.Overflow, match="would pass ±32,766"):
            operation()
        same(large, 20_000 * ones, "integers")
    same(hd.multiset(there_and_back[[0, 2, 1]]), 20_000 * ones, "integers")
    same(hd.update(large, bits, 12_766), 32_766 * ones, "integers")
    uneven = small.from_numpy([ones, 20_000 * ones])
    same(uneven * [[20_000], [1]], np.full((2, small.dim), 20_000), "integers")


def test_more_terms_than_a_counter_holds():
    space = space_of(77, 1)
    x, a = draw(space, np.random.default_rng(0), "bits", (50,))
    picks = np.random.default_rng(1).integers(0, 50, (2, 40_000))
    same(
        hd.hash_table(x[picks[0]], x[picks[1] // 2]),
        (a[picks[0]] * a[picks[1] // 2]).sum(0),
        "integers",
    )
    with pytest.raises(hd.Overflow):
        hd.multiset(x[np.zeros(32_767, int)])
