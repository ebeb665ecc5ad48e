"""The work that `rvhd kernels` gives each kernel, with NumPy's answer in integers and in floats."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
from numpy.random import Generator

from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.guest import allocate_operand, new_machine
from rvhd.learn.neural import expected, floating, layers
from rvhd.learn.neural.architecture import Architecture
from rvhd.learn.neural.arithmetic import ONE, whole
from rvhd.learn.neural.kernel import NetworkKernel
from rvhd.learn.neural.layers import GradientKernel, Measured, measure
from rvhd.learn.neural.reference import NetworkReference
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.learn.ngrams import classify_texts
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.settings import Hardware
from rvhd.learn.training import train


class Case(NamedTuple):
    title: str
    run: Callable[[Hardware], Measured]
    expected: Array
    #: The results in floating point, and the fraction bits of the kernel's.
    real: Array | None = None
    point: int = 0


def _bytes(random: Generator, *shape: int, spread: float = 40) -> Array:
    return whole(np.rint(random.normal(0, spread, shape)).clip(-128, 127))


def _matvec(name: str, dtype: type, random: Generator) -> Iterator[Case]:
    matrix, vector = _bytes(random, 64, 256), _bytes(random, 256)

    def run(hardware: Hardware) -> Measured:
        machine = new_machine(f"{name}.s", hardware)
        y = machine.allocate(4 * len(matrix))
        w = machine.allocate(matrix.astype(dtype))
        x = allocate_operand(machine, vector.astype(dtype), hardware)
        _, report = measure(machine, name, y, w, x, *matrix.shape)
        return Measured(machine.read(y, np.int32, len(matrix)), report)

    yield Case("64 x 256", run, matrix @ vector, matrix.astype(float) @ vector)


def _onlinehd(random: Generator) -> Iterator[Case]:
    labels = np.arange(200) % 4
    centres = random.normal(size=(4, 32))
    data = Dataset.split(centres[labels] + random.normal(size=(200, 32)), labels)
    for bits in (8, 1):
        settings = Settings(dim=1024, epochs=2, bits=bits)

        def run(hardware: Hardware, settings: Settings = settings) -> Measured:
            done = train(data, settings, hardware, check=False).run
            return Measured(np.append(done.learned.counters, done.learned.predictions), done.total)

        learned = train(data, settings).expected
        assert learned
        answer = np.append(learned.counters, learned.predictions)
        yield Case(f"{bits}-bit, D 1024, 200 samples", run, answer)


def _ngrams(random: Generator) -> Iterator[Case]:
    known = {name: "".join(random.choice(list(name), 500)) for name in ("abcde", "cdefg")}
    texts = ["".join(random.choice(list(name), 80)) for name in known]

    def run(hardware: Hardware) -> Measured:
        done = classify_texts(known, texts, dim=1024, hardware=hardware)
        return Measured(done.profiles, done.report)

    yield Case("1,160 bytes, D 1024", run, classify_texts(known, texts, dim=1024).expected_profiles)


def _linear(random: Generator) -> Iterator[Case]:
    w, b, x = _bytes(random, 10, 3072), _bytes(random, 10) << 8, _bytes(random, 3072)
    scores = w.astype(float) @ x + b
    real = np.append(scores, scores.argmax())
    yield Case("10 x 3072", partial(layers.linear, w, b, x), expected.linear(w, b, x), real)


def _fully_connected(random: Generator) -> Iterator[Case]:
    w, b, x = _bytes(random, 100, 1000), _bytes(random, 100) << 8, _bytes(random, 1000, spread=16)
    real = np.maximum((w / 1024) @ (x / 16) + b / 2**14, 0)
    arguments = w, b + 512, x, 10, True
    run = partial(layers.fully_connected, *arguments)
    yield Case("100 x 1000, ReLU", run, expected.fully_connected(*arguments), real, 4)


def _softmax(random: Generator) -> Iterator[Case]:
    s = whole(random.normal(0, 2 * ONE, 100))
    run = partial(layers.softmax, s, 16)
    yield Case("100 scores", run, expected.softmax(s), floating.softmax(s / ONE), 16)
    run, real = partial(layers.cross_entropy, s, 0), np.array(floating.cross_entropy(s / ONE, 0))
    yield Case("their cross-entropy", run, expected.cross_entropy(s, 0), real, 16)


def _activations(random: Generator) -> Iterator[Case]:
    x, other, slope = *random.integers(-128, 128, (2, 4096)), layers.SLOPE
    for name in get_args(layers.Activation):
        yield Case(
            f"{name} of 4096",
            partial(layers.activation, name, x, slope),
            expected.activation(name, x, slope),
            floating.activation(name, x / 16, slope / 256),
            7 if name in ("sigmoid", "tanh") else 4,
        )
    real = np.maximum(x / 16, other / 16)
    yield Case("maxout of 4096", partial(layers.maxout, x, other), np.maximum(x, other), real, 4)


def _pooling(random: Generator) -> Iterator[Case]:
    image = _bytes(random, 8, 8, 128)
    for kind in ("max", "average"):
        run, real = partial(layers.pool, kind, image), floating.pool(kind, image / 16)
        yield Case(f"{kind}, 8 x 8 x 128", run, expected.pool(kind, image), real, 4)


def _batch_norm(random: Generator) -> Iterator[Case]:
    x = _bytes(random, 256, 32, spread=20) // random.integers(1, 4, 32)
    x += random.integers(-20, 20, 32)
    x, gamma, beta = x.clip(-128, 127), random.integers(8, 24, 32), _bytes(random, 32, spread=8)
    real = floating.batch_norm(x / 16, gamma / 16, beta / 16, epsilon=1 / 256)
    run = partial(layers.batch_norm, x, gamma, beta, None)
    yield Case("256 x 32", run, expected.batch_norm(x, gamma, beta), real, 4)


def _gradient(random: Generator) -> Iterator[Case]:
    x, w = _bytes(random, 64, 16, spread=16), _bytes(random, 4, 16) * 16
    labels = x[:, :4].argmax(axis=1)
    problem = partial(GradientKernel, x, labels, w)
    real = floating.gradient(x / 16, labels, w / 4096)
    answer = expected.analytic_gradient(x, labels, w)
    yield Case("analytic, 64 x 16, 4 classes", lambda h: problem(h).analytic(), answer, real, 16)
    answer = expected.numerical_gradient(x, labels, w)
    yield Case("numerical", lambda h: problem(h).numerical(), answer, real, 16)
    real = w / 4096
    for _ in range(20):
        real = real - floating.gradient(x / 16, labels, real)
    answer = expected.descend(x, labels, w, 256, 20)
    yield Case("20 steps of descent", lambda h: problem(h).descend(256, 20), answer, real, 12)


def _network(random: Generator) -> Iterator[Case]:
    """The outputs for one batch of 64, after a step on it."""
    rows, order = _bytes(random, 64, 1000, spread=32).astype(np.int8), np.arange(64)
    one_hot = 128 * np.eye(10, dtype=int)[random.integers(0, 10, 64)]
    for activation, loss, targets, labels in (
        ("sigmoid", "squared", _bytes(random, 64, 10), order),
        ("relu", "cross-entropy", one_hot, one_hot.argmax(axis=1)),
    ):
        settings = NetworkSettings(100, batch=64, activation=activation, loss=loss)
        architecture = Architecture(settings, 1000, 10, 10)
        start = architecture.first_parameters()
        run = partial(_train_network, architecture, rows, labels, targets)
        reference = NetworkReference(architecture, start, targets=targets)
        real = floating.FloatNetwork(architecture, start)
        reference.learn(reference.load(rows, labels), order, architecture.rates(1), 0)
        real.step(rows, targets / 128, 1)
        title = f"1000-100-10, {activation}, {loss}"
        answer = reference.scores(rows)
        yield Case(title, run, answer, real.forward(rows)[-1], architecture.score_point)


def _train_network(
    architecture: Architecture, rows: Array, labels: Array, targets: Array, hardware: Hardware
) -> Measured:
    kernel = NetworkKernel(architecture, architecture.first_parameters(), hardware, targets=targets)
    samples, before = kernel.load(rows, labels), kernel.machine.report()
    kernel.learn(samples, np.arange(len(rows)), architecture.rates(1), 0)
    report = kernel.machine.report() - before
    return Measured(kernel.scores(rows), report)


CASES: dict[str, Callable[[Generator], Iterator[Case]]] = {
    "matvec": partial(_matvec, "matvec", np.int32),
    "matvec_int8": partial(_matvec, "matvec_int8", np.int8),
    "onlinehd": _onlinehd,
    "ngrams": _ngrams,
    "linear": _linear,
    "fully_connected": _fully_connected,
    "softmax": _softmax,
    "activations": _activations,
    "pooling": _pooling,
    "batch_norm": _batch_norm,
    "gradient": _gradient,
    "network": _network,
}
