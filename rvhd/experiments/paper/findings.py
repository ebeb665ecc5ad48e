"""Turns the measurements into a table and a plot's series for each of the paper's results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rvhd.experiments.counts import Chip, Counts
from rvhd.experiments.paper import published
from rvhd.experiments.paper.plan import (
    ERROR_RATES,
    ERROR_WIDTHS,
    NEAR_BEST,
    SHARES,
    WIDTHS,
    Measurements,
    percent,
)
from rvhd.learn.data.dataset import Array
from rvhd.text import delay, energy

#: A run has converged once it is within this many points of its best.
_CONVERGED_POINTS = 0.5
_METHODS = {
    "naive-single": "naive, single pass",
    "naive-retrain": "naive, retrained",
    "onlinehd-single": "OnlineHD, single pass",
    "onlinehd": "OnlineHD, iterative",
}
_CURVES = {"naive": "naive retraining", "paper": "OnlineHD", "rvhd": "rvhd's defaults"}


class Finding(NamedTuple):
    title: str
    #: What the figures are.
    caption: str
    #: The first row has the headings.
    table: list[list[str]]
    #: What is plotted: for each series, a row for each seed and a column for each of `x`.
    series: dict[str, Array]
    x: Sequence[float | str]


def spread(values: Array, form: str = ".1f") -> str:
    """The mean and the standard deviation over seeds."""
    mean = f"{round(float(np.mean(values)), 1) + 0.0:{form}}"
    return f"{mean} ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else mean


def accuracy(measured: Measurements, chip: Chip) -> Finding:
    naive, paper, ours = (measured.curves[name] for name in _CURVES)
    others = measured.others
    series = {
        "naive, single pass": others["naive"],
        "naive, at OnlineHD's bandwidth": naive[:, 0],
        "naive, retrained": naive[:, -1],
        "OnlineHD, single pass": paper[:, 0],
        "OnlineHD, iterative": paper[:, -1],
        "the same, Hadamard encoder": others["hadamard"],
        "rvhd's defaults": ours[:, -1],
        **{name: others[name] for name in ("DNN", "SVM", "AdaBoost")},
    }
    single = paper[:, 0]
    gains = {
        "single pass over naive": (single - others["naive"], published.SINGLE_PASS_OVER_NAIVE),
        "the same, at one bandwidth": (single - naive[:, 0], published.SINGLE_PASS_OVER_NAIVE),
        "single pass over retrained": (single - naive[:, -1], published.SINGLE_PASS_OVER_RETRAINED),
        "iterating adds": (paper[:, -1] - single, published.ITERATING_ADDS),
    }
    table = [
        ["", "here", "paper"],
        *([name, spread(values), ""] for name, values in series.items()),
        *(
            [name, spread(gain, "+.1f"), f"{in_paper:+}"]
            for name, (gain, in_paper) in gains.items()
        ),
    ]
    caption = (
        f"Percent right at D={measured.plan.dim:,} with the paper's rule and encoder. "
        "The SVM and AdaBoost are fitted once, on the host."
    )
    return Finding("Accuracy", caption, table, {n: v[:, None] for n, v in series.items()}, [""])


def passes_to_reach(curves: Array, levels: Array) -> Array:
    """For each seed, the passes until it reaches its level, or NaN if it never does."""
    reached = curves >= levels[:, None]
    return np.where(reached.any(axis=1), reached.argmax(axis=1) + 1.0, np.nan)


def convergence(measured: Measurements, chip: Chip) -> Finding:
    curves = measured.curves
    level = curves["naive"].max(axis=1) - _CONVERGED_POINTS
    naive_passes = passes_to_reach(curves["naive"], level)
    table = [["", "to its own best", "to naive's best", "fewer than naive", "paper"]]
    for key, name in _CURVES.items():
        own = passes_to_reach(curves[key], curves[key].max(axis=1) - _CONVERGED_POINTS)
        common = passes_to_reach(curves[key], level)
        cells = ["not reached", ""]
        if not np.isnan(common).any():
            cells = [spread(common), f"{naive_passes.mean() / common.mean():.1f}x"]
        in_paper = f"{published.FEWER_ITERATIONS}x" if key == "paper" else ""
        table.append([name, spread(own), *cells, in_paper])
    passes = measured.plan.epochs + 1
    caption = (
        f"Passes, of {passes}, to come within {_CONVERGED_POINTS} points of a best test accuracy."
    )
    series = {name: curves[key] for key, name in _CURVES.items()}
    return Finding("Convergence", caption, table, series, range(1, passes + 1))


def dimension(measured: Measurements, chip: Chip) -> Finding:
    series = {f"{bits}-bit": values for bits, values in measured.by_dim.items()}
    dims = measured.plan.dims
    caption = f"Percent right, by {_method_of(measured)}."
    table = _grid("D", [f"{dim:,}" for dim in dims], series)
    return Finding("Accuracy against dimension", caption, table, series, dims)


def least_share(accuracies: Array, level: float) -> str:
    enough = np.array(SHARES)[accuracies >= level]
    return f"{enough[0]:.0%}" if len(enough) else "never"


def share(measured: Measurements, chip: Chip) -> Finding:
    series = {_METHODS[method]: values for method, values in measured.by_share.items()}
    caption = (
        f"Percent right at D={measured.plan.dim:,}, by {_method_of(measured)}. The last columns "
        "have the least share with which a mean is as high as that of naive training on all the "
        "data."
    )
    table = _grid("share", [f"{part:.0%}" for part in SHARES], series)
    for heading, method in (("equals single", "naive-single"), ("retrained", "naive-retrain")):
        level = measured.by_share[method][:, -1].mean()
        table[0].append(heading)
        for row, values in zip(table[1:], series.values(), strict=True):
            row.append(least_share(values.mean(axis=0), level))
    return Finding("Accuracy against share of data", caption, table, series, SHARES)


def cost(measured: Measurements, chip: Chip) -> Finding:
    runs = measured.against_network
    samples = len(measured.runner.study.data.y_test)
    table = [["", "", "right", "KiB", "time", "energy", "time gain", "energy gain", "paper"]]
    gains: dict[str, list[float]] = {"Gaussian encoder": [], "Hadamard encoder": [], "paper": []}
    for phase, in_paper in published.GAINS.items():
        method = "onlinehd-single" if phase == "single pass" else "onlinehd"
        models = {
            "DNN": runs["", "DNN"],
            "Gaussian encoder": runs["gaussian", method],
            "Hadamard encoder": runs["hadamard", method],
        }
        if phase == "inference":
            prices = {name: chip.price(run.inference).each(samples) for name, run in models.items()}
        else:
            prices = {name: chip.price(run.training) for name, run in models.items()}
        gains["paper"] += in_paper
        for name, price in prices.items():
            cells = ["", "", ""]
            if name in gains:
                network = prices["DNN"]
                pair = network.delay_ns / price.delay_ns, network.energy_pj / price.energy_pj
                gains[name] += pair
                cells = [*(f"{gain:.3g}x" for gain in pair), "{}x, {}x".format(*in_paper)]
            costs = delay(price.delay_ns), energy(price.energy_pj)
            model = models[name]
            memory = f"{chip.pricing(model.training).memory_bytes >> 10:,}"
            table.append([phase, name, f"{model.accuracy:.1%}", memory, *costs, *cells])
    caption = (
        f"Binary OnlineHD at D={measured.plan.dim:,}, with the first seed; inference is for one "
        "sample. KiB is the SRAM that each gets. A gain is the DNN's cost over OnlineHD's."
    )
    x = [f"{phase}\n{kind}" for phase in published.GAINS for kind in ("time", "energy")]
    series = {name: np.array([values]) for name, values in gains.items()}
    return Finding("Time and energy against the DNN", caption, table, series, x)


def table2(measured: Measurements, chip: Chip) -> Finding:
    runs = [measured.at_enough_dims[bits, 0] for bits in WIDTHS]
    dims = measured.enough_dims

    def product(counts: Counts) -> float:
        price = chip.price(counts)
        return price.delay_ns * price.energy_pj

    series = {}
    for phase in ("training", "inference"):
        products = np.array([[product(getattr(run, phase)) for run in seeds] for seeds in runs])
        series[phase] = products.T / products[0].mean()
    for name, in_paper in (("CPU", published.CPU_EDP), ("FPGA", published.FPGA_EDP)):
        series[f"paper, {name}"] = np.array([[in_paper[bits] / in_paper[32] for bits in WIDTHS]])
    table = [
        ["bits", *map(str, WIDTHS)],
        ["dimensions", *(f"{dims[b]:,}" if dims[b] else f">{measured.plan.dim:,}" for b in WIDTHS)],
        ["paper", *(f"{published.DIMS[bits]:,}" for bits in WIDTHS)],
        ["percent right", *(spread(percent(seeds)) for seeds in runs)],
        *([f"EDP, {n}", *(f"{v:#.3g}" for v in rows.mean(axis=0))] for n, rows in series.items()),
    ]
    caption = (
        f"The dimension at which a width comes within {100 * NEAR_BEST:g} point of the best mean "
        f"accuracy of any, by {_method_of(measured)}, and its energy-delay product (EDP) "
        f"relative to 32 bits. A width that never does is run at D={measured.plan.dim:,}."
    )
    return Finding("Table 2: precision", caption, table, series, [*map(str, WIDTHS)])


def table3(measured: Measurements, chip: Chip) -> Finding:
    runs = measured.at_enough_dims
    series = {}
    table = [["bit error rate", *(f"{rate:.0%}" for rate in ERROR_RATES)]]
    for bits in (None, *ERROR_WIDTHS):
        name = f"{bits}-bit" if bits else "DNN"
        clean = percent(runs[bits, 0])
        series[name] = np.column_stack([clean - percent(runs[bits, r]) for r in ERROR_RATES])
        table.append([name, *map(spread, series[name].T)])
        table.append([f"{name}, paper", *map(str, published.LOSSES[bits])])
    caption = "Points of accuracy lost, each width at its dimension of Table 2."
    return Finding("Table 3: bit errors", caption, table, series, ERROR_RATES)


def _method_of(measured: Measurements) -> str:
    return f"the paper's rule and the {measured.plan.encoder.title()} encoder"


def _grid(corner: str, head: list[str], series: dict[str, Array]) -> list[list[str]]:
    return [[corner, *head], *([name, *map(spread, rows.T)] for name, rows in series.items())]


FINDINGS: dict[str, Callable[[Measurements, Chip], Finding]] = {
    "accuracy": accuracy,
    "convergence": convergence,
    "dimension": dimension,
    "share": share,
    "cost": cost,
    "table2": table2,
    "table3": table3,
}
