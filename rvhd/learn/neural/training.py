"""Trains and tests a network on the simulator, and repeats the run in NumPy to check it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rvhd.learn.curve import Point
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.neural.architecture import Parameters
from rvhd.learn.neural.floating import FloatNetwork
from rvhd.learn.neural.kernel import NetworkKernel
from rvhd.learn.neural.model import Network, flip_bits
from rvhd.learn.neural.reference import NetworkReference
from rvhd.learn.neural.settings import NetworkSettings, schedule
from rvhd.learn.settings import Hardware
from rvhd.learn.training import Learned, Progress, Result, Run
from rvhd.simulator import Machine, Report


@dataclass(frozen=True, eq=False)
class NetworkResult(Result):
    """In `Learned`, the counters are all masters and biases, and the class vectors all weights."""

    settings: NetworkSettings  # type: ignore[assignment]
    network: Network

    @property
    def description(self) -> dict[str, str]:
        settings, architecture = self.settings, self.network.architecture
        sizes = [architecture.features, *(rows for rows, _ in architecture.shapes)]
        kind = f"{settings.activation} network" if settings.hidden else "linear classifier"
        rows = {
            "model": f"{kind}, {'-'.join(map(str, sizes))}, 8-bit weights, {settings.loss} loss",
            "training": f"1 + {settings.epochs} passes, batches of {settings.batch}, "
            f"seed {settings.seed}",
            "scaling": f"by {self.scaling.name}",
        }
        if settings.bit_error_rate:
            rows["bit flips"] = f"{100 * settings.bit_error_rate:g}% of the weights' bits"
        return rows

    def to_json(self) -> dict[str, Any]:
        model = "mlp" if self.settings.hidden else "softmax"
        return super().to_json() | {"model": model, "bits": 8, "bandwidth": None}


def train_network(
    data: Dataset,
    settings: NetworkSettings | None = None,
    hardware: Hardware | None = None,
    *,
    check: bool = True,
    baseline: bool = False,
    progress: Progress = lambda task, samples: lambda done: None,
    curve: bool = False,
    floating: bool = False,
    on_machine: Callable[[Machine], object] = lambda machine: None,
    start: Network | None = None,
) -> NetworkResult:
    """Train on the training split and predict the test split.

    The options are those of `rvhd.learn.train`. With `start`, training goes on from that network,
    by its own settings unless others are given.
    """
    settings = settings or (start.architecture.settings if start else NetworkSettings())
    hardware = hardware or Hardware()
    plain_hardware = hardware.baseline if baseline else None
    with threadpool_limits(1):
        if start:
            data, start = start.in_own_classes(data), start.with_settings(settings)
        job = _Job(data, start or Network.untrained(data, settings), progress)
        run, network = job.simulate(hardware, curve, on_machine)
        plain = job.simulate(plain_hardware)[0] if plain_hardware else None
        return NetworkResult(
            data=data,
            settings=settings,
            scaling=network.scaling,
            run=run,
            baseline=plain,
            expected=job.compute() if check else None,
            network=network,
            trained_on=len(data.y_train),
            clean_accuracy=job.test(network.parameters) if settings.bit_error_rate else None,
            float_accuracy=job.compute_floating() if floating else None,
        )


class _Job:
    """The same samples in the same order, for a kernel or for the reference."""

    def __init__(self, data: Dataset, start: Network, progress: Progress) -> None:
        self._start, self._settings, self._progress = start, start.architecture.settings, progress
        self._known, self._new = start.rows(data.x_train), start.rows(data.x_test)
        self._labels, self._test_labels = data.y_train, data.y_test
        self._visits = len(self._known) * (1 + self._settings.epochs) + len(self._new)

    def simulate(
        self,
        hardware: Hardware,
        curve: bool = False,
        on_machine: Callable[[Machine], object] = lambda machine: None,
    ) -> tuple[Run, Network]:
        advance = self._progress("RV32IM" if hardware.scalar else "Xhd", self._visits)
        began, start = time.perf_counter(), self._start
        kernel = NetworkKernel(start.architecture, start.parameters, hardware, advance)
        ends: dict[str, Report] = {}
        points: list[Point] = []
        on_machine(kernel.machine)

        def end_pass() -> None:
            nonlocal began
            paused = time.perf_counter()
            if curve:
                report = kernel.machine.report()
                points.append(Point(self.test(kernel.parameters), report.cycles, report.energy_pj))
            began += time.perf_counter() - paused

        learned = self._teach(
            kernel, lambda phase: ends.update({phase: kernel.machine.report()}), end_pass
        )
        seconds = time.perf_counter() - began
        starts = [None, *ends.values()]
        phases = {
            name: end - before if before else end
            for (name, end), before in zip(ends.items(), starts, strict=False)
        }
        passes = start.passes + len(learned.updates)
        network = replace(start, parameters=kernel.parameters, passes=passes)
        return Run(hardware, learned, phases, seconds, points), network

    def test(self, parameters: Parameters) -> float:
        """NumPy tests a copy, so that no cost changes."""
        copy = NetworkReference(self._start.architecture, parameters)
        return float(np.mean(copy.predict(copy.load(self._new)) == self._test_labels))

    def compute_floating(self) -> float:
        """The accuracy of the same steps on the same samples, without rounding."""
        start, size = self._start, self._settings.batch
        advance = self._progress("floating point", self._visits - len(self._new))
        model = FloatNetwork(start.architecture, start.parameters)
        for stage in schedule(self._settings, len(self._known), start.passes):
            for batch in np.split(stage.order, range(size, len(stage.order), size)):
                targets = np.equal.outer(self._labels[batch], np.arange(start.architecture.outputs))
                model.step(self._known[batch], targets, stage.rate)
                advance(len(batch))
        return float(np.mean(model.forward(self._new)[-1].argmax(axis=1) == self._test_labels))

    def compute(self) -> Learned:
        advance = self._progress("NumPy", self._visits)
        reference = NetworkReference(self._start.architecture, self._start.parameters, advance)
        return self._teach(reference, lambda phase: None)

    def _teach(
        self,
        model: NetworkKernel | NetworkReference,
        end_phase: Callable[[str], None],
        end_pass: Callable[[], None] = lambda: None,
    ) -> Learned:
        end_phase("setup")
        settings, architecture = self._settings, self._start.architecture
        samples: Any = model.load(self._known, self._labels)
        updates = [0] * (1 + settings.epochs)
        stages = schedule(settings, len(self._known), self._start.passes)
        for epoch, parts in groupby(stages, attrgetter("epoch")):
            for _, order, rate, dither in parts:
                updates[epoch] += model.learn(samples, order, architecture.rates(rate), dither)
            if epoch in (0, settings.epochs):
                end_phase("retraining" if epoch else "first pass")
            end_pass()
        if settings.bit_error_rate:
            model.weights = flip_bits(model.weights, settings.bit_error_rate, settings.seed)
        samples = model.load(self._new)
        predictions = model.predict(samples)
        end_phase("inference")
        counters = [array.ravel().view(np.int16) for layer in model.parameters for array in layer]
        weights = np.concatenate(model.weights, axis=None)
        return Learned(np.concatenate(counters), weights, predictions, updates)
