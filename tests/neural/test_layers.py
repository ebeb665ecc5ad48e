"""The small kernels against integer NumPy, bit for bit, and against floating point."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.errors import RvhdError
from rvhd.learn import Hardware
from rvhd.learn.guest import new_machine, padded
from rvhd.learn.neural import arithmetic, expected, floating, layers
from rvhd.learn.neural.arithmetic import ONE

SEEDS = st.integers(0, 2**32).map(np.random.default_rng)
ALL_BYTES = np.arange(-128, 128)
both = pytest.mark.parametrize(
    "hardware", [Hardware(), Hardware(scalar=True)], ids=["xhd", "scalar"]
)
few = settings(max_examples=12)


def some_bytes(random, *shape):
    """A third are at the ends of the range."""
    return random.integers(-192, 192, shape).clip(-128, 127)


def q16(*values):
    return np.rint(np.array(values) * ONE).astype(int)


def test_the_worked_softmax_and_its_loss():
    scores = q16(3.2, 5.1, -1.7)
    assert list((layers.softmax(scores).values / ONE).round(2)) == [0.13, 0.87, 0.00]
    assert round(layers.cross_entropy(scores, 0).values / ONE, 2) == 2.04


def test_large_scores_do_not_overflow():
    scores = q16(123, 456, 789)
    assert layers.softmax(scores).values / ONE == pytest.approx([0, 0, 1], abs=2e-5)
    assert [layers.cross_entropy(scores, k).values / ONE for k in range(3)] == [666, 333, 0]
    assert layers.cross_entropy([-(2**31), 2**31 - 1, 2**31 - 1], 0).values == 2**32 - 1


@both
def test_the_worked_product_as_a_classifier(hardware):
    weights = [[1, 2, 3], [2, 3, 4], [1, 3, 1]]
    assert list(layers.linear(weights, [0, 0, 0], [3, 2, 2], hardware).values) == [13, 20, 11, 1]
    assert layers.linear(weights, [0, 0, 9], [3, 2, 2], hardware).values[-1] == 1  # a tie


def test_the_exponential_and_logarithm_are_right_to_the_last_bit():
    x = np.arange(13 * ONE)
    assert abs(arithmetic.exp_negative(x) - ONE * np.exp(-x / ONE)).max() < 0.7
    x = np.geomspace(ONE, 2**32 - 1, 50_000).astype(np.int64)
    assert abs(arithmetic.log(x) - ONE * np.log(x / ONE)).max() < 0.7


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 300), st.integers(0, 16), st.integers(0, 31))
def test_softmax_and_cross_entropy(random, count, point, bits):
    scores, label = random.integers(-(2**bits), 2**bits, count), random.integers(count)
    probabilities = layers.softmax(scores, point).values
    assert np.array_equal(probabilities, expected.softmax(scores, point))
    assert probabilities / ONE == pytest.approx(floating.softmax(scores / 2**point), abs=3e-4)
    loss = layers.cross_entropy(scores, label).values
    assert loss == expected.cross_entropy(scores, label)
    assert loss / ONE == pytest.approx(floating.cross_entropy(scores / ONE, label), abs=3e-4)


def test_the_most_scores():
    scores = np.zeros(layers.MAX_SCORES, int)
    assert set(layers.softmax(scores).values) == {1}
    assert layers.cross_entropy(scores, 0).values / ONE == pytest.approx(np.log(65535), abs=1e-5)


@both
@few
@given(SEEDS, st.integers(1, 20), st.integers(1, 300), st.integers(0, 31), st.booleans())
def test_linear_and_fully_connected(hardware, random, rows, columns, shift, relu):
    layer = (
        some_bytes(random, rows, columns),
        random.integers(-(2**31), 2**31, rows) >> max(0, 24 - shift),
        some_bytes(random, columns),
    )
    assert np.array_equal(layers.linear(*layer, hardware).values, expected.linear(*layer))
    outputs = layers.fully_connected(*layer, shift, relu, hardware).values
    assert np.array_equal(outputs, expected.fully_connected(*layer, shift, relu))


@both
@pytest.mark.parametrize(
    ("name", "slope"),
    [("sigmoid", 0), ("tanh", 0), ("elu", 0), ("relu", 0)]
    + [("leaky_relu", slope) for slope in (0, 3, 26, 256)],
)
def test_activations_on_every_input(hardware, name, slope):
    x = np.resize(ALL_BYTES, 2053)
    y = layers.activation(name, x, slope, hardware).values
    assert np.array_equal(y, expected.activation(name, x, slope))
    step = 128 if name in ("sigmoid", "tanh") else 16
    real = np.minimum(step * floating.activation(name, x / 16, slope / 256), 127)
    assert abs(y - real).max() <= 0.505


@both
def test_maxout_on_every_pair(hardware):
    a, b = np.repeat(ALL_BYTES, 256), np.tile(ALL_BYTES, 256)
    assert np.array_equal(layers.maxout(a, b, hardware).values, np.maximum(a, b))


@both
def test_padding_stays_zero(hardware):
    machine = new_machine("nn/activations.s", hardware)
    table = machine.allocate(np.full(256, 7, np.int8))
    for length in (1, 6, 33):
        x = machine.allocate(padded(np.full(length, 5)))
        for routine, argument in (("relu", 0), ("leaky_relu", 9), ("max", x), ("map", table)):
            machine.call(f"vector_{routine}", x, x, length, argument)
            assert np.count_nonzero(machine.read(x, np.int8, 128)) == length


@both
@few
@given(SEEDS, st.integers(1, 5), st.integers(1, 5), st.sampled_from([1, 7, 37, 128, 1025]))
def test_pooling(hardware, random, height, width, channels):
    image = some_bytes(random, height, width, channels)
    for kind in ("max", "average"):
        pooled = layers.pool(kind, image, hardware).values
        assert np.array_equal(pooled, expected.pool(kind, image))
        assert pooled == pytest.approx(floating.pool(kind, image), abs=0.5)


@both
@few
@given(SEEDS, st.sampled_from([1, 2, 9, 64, 1100]))
def test_batch_norm_at_every_mean_and_spread(hardware, random, batch):
    spreads = np.tile([0, 0.5, 2, 10, 60, 1000], 4)
    x = np.rint(random.normal(some_bytes(random, 24), spreads, (batch, 24))).clip(-128, 127)
    x, gamma, beta = x.astype(int), some_bytes(random, 24), some_bytes(random, 24) // 2
    y = layers.batch_norm(x, gamma, beta, None, hardware).values
    assert np.array_equal(y, expected.batch_norm(x, gamma, beta))
    assert abs(y - floating.batch_norm(x, gamma, beta, 1).clip(-128, 127)).max() <= 2.5

    statistics, others = expected.batch_statistics(x), some_bytes(random, 5, 24)
    y = layers.batch_norm(others, gamma, beta, statistics, hardware).values
    assert np.array_equal(y, expected.batch_norm(others, gamma, beta, statistics))


@both
def test_the_largest_batch(hardware):
    x = np.resize([[-128, -128], [-128, 127]], (layers.MAX_NORM_BATCH, 2))
    y = layers.batch_norm(x, [16, 16], [3, 0], None, hardware).values
    assert y[:2].tolist() == [[3, -16], [3, 16]]


@both
@settings(max_examples=6)
@given(SEEDS, st.integers(1, 20), st.integers(1, 9), st.integers(1, 3), st.sampled_from([4, 300]))
def test_gradients_and_descent(hardware, random, samples, features, classes, gain):
    weights = (gain * some_bytes(random, classes, features)).clip(-32768, 32767)
    problem = some_bytes(random, samples, features), random.integers(0, classes, samples), weights
    kernel = layers.GradientKernel(*problem, hardware)
    analytic, numerical = kernel.analytic().values, kernel.numerical().values
    assert np.array_equal(analytic, expected.analytic_gradient(*problem))
    assert np.array_equal(numerical, expected.numerical_gradient(*problem))
    assert kernel.gap() == abs(analytic - numerical).max()
    real = floating.gradient(problem[0] / 16, problem[1], weights / 4096)
    assert analytic / ONE == pytest.approx(real, abs=1e-3)
    assert kernel.loss().values == expected.mean_loss(*problem)
    assert np.array_equal(kernel.descend(2048, 3).values, expected.descend(*problem, 2048, 3))


def test_the_numerical_gradient_confirms_the_analytic_and_descent_lowers_the_loss():
    x = np.random.default_rng(0).integers(-32, 32, (512, 4))
    kernel = layers.GradientKernel(x, x[:, :3].argmax(axis=1), np.zeros((3, 4), int))
    assert kernel.loss().values / ONE == pytest.approx(np.log(3), abs=2e-5)
    assert kernel.gap() / ONE < 0.001 < 0.3 < abs(kernel.analytic().values).max() / ONE
    losses = []
    for _ in range(5):
        kernel.descend(256, 4)
        losses.append(kernel.loss().values / ONE)
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < 0.3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: layers.softmax([3.2, 5.1]), "scores must be whole numbers"),
        (lambda: layers.softmax([]), "not be empty"),
        (lambda: layers.cross_entropy([1, 2], 2), "label must be a whole number from 0 to 1"),
        (lambda: layers.activation("relu", [128]), "from -128 to 127"),
        (lambda: layers.activation("gelu", [1]), "the activations are sigmoid"),
        (lambda: layers.linear([[1, 2]], [0], [1]), "x must have the shape 2"),
        (lambda: layers.pool("max", [[1, 2], [3, 4]]), "n x n x n"),
        (lambda: layers.GradientKernel([[1]], [1], [[0]]), "a label must be"),
        (lambda: layers.GradientKernel([[1]] * 513, [0] * 513, [[0]]), "from 1 to 512"),
    ],
)
def test_bad_arrays_are_refused(call, words):
    with pytest.raises(RvhdError, match=words):
        call()
