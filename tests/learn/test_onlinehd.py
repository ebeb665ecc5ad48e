"""The kernels against the NumPy reference, and the reference against the mathematics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.learn import Hardware, Settings
from rvhd.learn.guest import kernel_path
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.onlinehd.reference import Encoder, OnlineHDReference
from rvhd.learn.onlinehd.settings import ENCODERS, MODEL_BITS
from rvhd.learn.scaling import Scaling
from rvhd.simulator import Machine, load_program

EXAMPLE_OUTPUT = """\
integer model
  updates in each pass: 6 0
  predictions: 0 0 1 1 2 2
binary model
  updates in each pass: 8 1 1 0
  predictions: 0 0 1 1 2 2
"""


@pytest.mark.parametrize("name", ["onlinehd.s", "onlinehd_scalar.s"])
def test_runs_by_itself(name, capfd):
    machine = Machine(load_program(kernel_path(name)))
    assert machine.run(10_000_000).exit_code == 0
    assert capfd.readouterr().out == EXAMPLE_OUTPUT
    used = {
        mnemonic.split(".")[1] for mnemonic in machine.report().by_instruction if "." in mnemonic
    }
    assert not used if "scalar" in name else used >= {"hadamard", "sim", "update", "dot"}


def lessons(model, rows, labels, counters, keep, rate):
    if counters is not None:
        model.counters = counters
    samples, order = model.load(rows, labels, keep), np.arange(len(rows))
    model.bundle(samples, order[:2])
    updates = [model.learn(samples, order[::step], rate) for step in (1, -1)]
    model.begin_pass(samples)
    updates += [model.learn(samples, order, rate) for _ in range(2)]
    model.save()
    learned = [updates, model.predict(model.load(rows)), model.counters, model.class_vectors]
    model.flip_bits(0.1, seed=3)
    learned += [model.predict(samples), model.class_vectors]
    model.restore()
    np.testing.assert_equal([model.counters, model.class_vectors], learned[2:4])
    return learned


@settings(max_examples=60)
@given(
    width=st.sampled_from([64, 128, 192, 256, 320, 1088]),
    dim=st.integers(1, 40) | st.integers(1, 2500),
    classes=st.integers(1, 9),
    bits=st.sampled_from(MODEL_BITS),
    encoder=st.sampled_from(ENCODERS),
    margin=st.sampled_from([0, 12, 256]),
    rate=st.sampled_from([0, 1, 8, 200]),
    start=st.sampled_from([0, 1, 300, 32767]),
    keep=st.booleans(),
)
def test_kernels_match_numpy(width, dim, classes, bits, encoder, margin, rate, start, keep):
    agree(width, dim, classes, bits, encoder, margin, rate, start, keep)


@pytest.mark.parametrize("bits", MODEL_BITS)
def test_long_vectors_and_full_counters_match_numpy(bits):
    agree(64, 17_001, 3, bits, "hadamard", 12, 200, 32767, keep=True)
    agree(16, 999, 10, bits, "gaussian", 0, 16, 0, keep=False)


@settings(max_examples=25)
@given(
    width=st.sampled_from([64, 320, 1088]),
    dim=st.integers(1025, 5000),
    classes=st.integers(1, 12),
    encoder=st.sampled_from(ENCODERS),
    margin=st.sampled_from([0, 12, 256]),
    keep=st.booleans(),
    exhaustive=st.sampled_from([False, False, True]),
)
def test_races_match_numpy(width, dim, classes, encoder, margin, keep, exhaustive):
    width = 64 if encoder == "gaussian" else width
    agree(width, dim, classes, 4, encoder, margin, 8, 0, keep, exhaustive)


def test_the_longest_exact_sums_match_numpy():
    agree(64, 70_001, 2, 8, "hadamard", 12, 200, 0, keep=False)
    agree(64, 3, 4, 32, "hadamard", 256, 200, 2**29 - 1, keep=False)


def agree(width, dim, classes, bits, encoder, margin, rate, start, keep, exhaustive=False):
    if bits == 32 and start == 32767:
        start = 2**22
    random = np.random.default_rng([width, dim, classes])
    count = 30 if dim <= 5000 else 6
    labels = random.integers(classes, size=count)
    # Some samples lie near their class's centre, so that races end early and samples rest.
    centres = random.integers(-2000, 2000, (classes, width))
    noise = random.integers(-2000, 2000, (count, width)) * random.random((count, 1))
    rows = (centres[labels] * random.random((count, 1)) + noise).astype(np.int16)
    rows[-1] = -32768
    counters = random.integers(-start - 1, start + 1, (classes, dim)) if start else None
    if start > 300:
        counters[0] = -start - 1
    chosen = Settings(dim, 1, bits, dim, margin, encoder=encoder, exhaustive=exhaustive)
    inputs = rows, labels, counters, keep, rate
    expected = lessons(OnlineHDReference(width, classes, chosen), *inputs)
    for scalar in (False, True):
        kernel = OnlineHDKernel(width, classes, chosen, Hardware(scalar=scalar))
        np.testing.assert_equal(lessons(kernel, *inputs), expected)


@pytest.mark.parametrize("features", [1, 2, 20, 100, 700])
def test_the_cosine_of_encodings_is_a_gaussian_of_distance(features):
    x = np.random.default_rng(0).random((30, features))
    scaling, _ = Scaling.between("range", np.zeros(features), np.ones(features), x)
    scaling = Scaling(**{**vars(scaling), "bandwidth": 0.5})
    rows, z = scaling.rows(x), scaling.normalise(x)
    h = Encoder(rows.shape[1], 16384, seed=12345)(rows).astype(float)
    lengths = np.linalg.norm(h, axis=1)
    distances = np.linalg.norm(z[:, None] - z, axis=2)
    np.testing.assert_allclose(lengths, np.sqrt(25.5 * 16384), rtol=0.015)
    np.testing.assert_allclose(
        h @ h.T / np.outer(lengths, lengths), np.exp(-2 * (0.5 * distances) ** 2), atol=0.04
    )


def test_the_kernel_lets_safe_samples_rest_as_numpy_does():
    """So many samples that a pass takes few ticks."""
    random = np.random.default_rng(0)
    labels = random.integers(5, size=1500)
    rows = random.normal(random.normal(0, 400, (5, 64))[labels], 600).astype(np.int16)
    chosen = Settings(dim=1100)
    kernel, cycles, learned = OnlineHDKernel(64, 5, chosen, Hardware()), [], []
    for model in (OnlineHDReference(64, 5, chosen), kernel):
        samples, updates = model.load(rows, labels, keep_encodings=True), []
        for _ in range(6):
            model.begin_pass(samples)
            updates.append(model.learn(samples, np.arange(1500), rate=4))
            cycles.append(kernel.machine.report().cycles)
        learned.append([updates, model.counters])
    np.testing.assert_equal(*learned)
    before = kernel.machine.report().cycles
    kernel.predict(samples)
    assert cycles[-1] - cycles[-2] < (kernel.machine.report().cycles - before) / 2


def test_a_mistake_is_weighted_by_the_cosines():
    rows = np.random.default_rng(0).integers(-3000, 3000, (1, 64), np.int16)
    chosen = Settings(dim=4096, margin=0)
    h = Encoder(64, 4096, chosen.encoder_seed)(rows)[0].astype(np.int16)
    # Against h, the true class has a cosine of about 0, and the other of about 1/2.
    before = np.stack([20 * h * np.resize([1, -1], 4096), 20 * h * (np.arange(4096) < 1024)])
    kernel = OnlineHDKernel(64, 2, chosen, Hardware())
    kernel.counters = before
    samples = kernel.load(rows, np.array([0]))
    assert kernel.learn(samples, np.array([0]), rate=8) == 1
    np.testing.assert_array_equal(kernel.counters - before, [8 * h, -4 * h])
    assert kernel.learn(samples, np.array([0]), rate=8) == 0
