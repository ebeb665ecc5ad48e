"""Predictions as a table, with no cell a spreadsheet takes for a formula; and their summary."""

import csv
import io

import numpy as np

from rvhd.costs.summary import describe
from rvhd.learn.classifier import Prediction
from rvhd.learn.data.dataset import Array, class_indices
from rvhd.learn.data.sources import Samples
from rvhd.learn.model import Model
from rvhd.text import as_text, delay, energy, table


def predictions_text(samples: Samples, predicted: Array, separator: str = ",") -> str:
    """For each sample: its number, its identifiers, its label if it has one, and its class.

    A window's number is followed by those of its first and last rows.
    """
    numbers = {"row": np.arange(len(predicted))}
    if samples.covered_rows is not None:
        first, last = samples.covered_rows.T
        numbers = {"window": numbers["row"], "first_row": first, "last_row": last}
    columns = [(name, [*map(str, (places + 1).tolist())]) for name, places in numbers.items()]
    columns += samples.identifiers.items()
    if samples.y is not None:
        labels = dict(zip(samples.labelled, map(str, samples.y.tolist()), strict=True))
        columns.append(("label", [labels.get(row, "") for row in range(len(predicted))]))
    columns.append(("prediction", [*map(str, predicted.tolist())]))
    inert = []
    for name, cells in columns:
        safe = {cell: as_text(cell) for cell in {*cells}}
        inert.append([as_text(name), *(safe[cell] for cell in cells)])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(zip(*inert, strict=True))
    return text.getvalue()


def accuracy(samples: Samples, prediction: Prediction, model: Model) -> float | None:
    """Over the samples that have a label. One that the model does not know counts as wrong."""
    if samples.y is None:
        return None
    predicted = class_indices(prediction.labels[samples.labelled], model.classes)
    return float(np.mean(predicted == class_indices(samples.y, model.classes)))


def summarise(samples: Samples, prediction: Prediction, model: Model) -> str:
    count, report = len(samples.x), prediction.report
    rows = {"samples": f"{count:,}"}
    if (share := accuracy(samples, prediction, model)) is not None and samples.y is not None:
        labelled = len(samples.y)
        rows["accuracy"] = f"{share:.2%} ({round(share * labelled):,} of {labelled:,})"
        if unseen := int((class_indices(samples.y, model.classes) < 0).sum()):
            rows["accuracy"] += f"; {unseen:,} of a class not in the training data"
    checks = {None: "skipped", True: "the predictions match", False: "FAILED: predictions differ"}
    rows["NumPy check"] = checks[prediction.matches_numpy]
    rows["each sample"] = (
        f"{report.cycles / count:,.0f} cycles, {delay(report.delay_ns / count)}, "
        f"{energy(report.energy_pj / count)}"
    )
    return f"{table(list(rows.items()), left=(0, 1))}\n{describe(report.description)}"
