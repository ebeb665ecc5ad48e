"""A training result as text for a terminal, as plain HTML for a notebook, and as rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rvhd.costs.summary import describe, energy_split
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.data.spans import Spans
from rvhd.simulator import Report
from rvhd.text import delay, energy, html_sections, html_table, printable, table

if TYPE_CHECKING:
    from rvhd.learn.result import Result, Run


def summarise(result: Result) -> str:
    sections = [table(facts(result), left=(0, 1)), table(phase_rows(result.run))]
    if result.baseline:
        sections.append(table(comparison_rows(result.run, result.baseline), left=(0, 1)))
    seconds = f"simulated in {result.run.simulation_seconds:.2f} s"
    if result.baseline:
        seconds += f", and the baseline in {result.baseline.simulation_seconds:.2f} s"
    total = result.run.total
    sections.append(f"{energy_split(total)}\n{describe(total.description)}\n{seconds}")
    return "\n\n".join(sections)


def summarise_html(result: Result) -> str:
    tables = [html_table(facts(result), (0, 1), head=False), html_table(phase_rows(result.run))]
    if result.baseline:
        tables.append(html_table(comparison_rows(result.run, result.baseline), (0, 1)))
    return html_sections(describe(result.run.total.description), tables)


def facts(result: Result) -> list[tuple[str, str]]:
    data = result.data
    tested, unseen = len(data.y_test), int((data.y_test < 0).sum())
    accuracy = f"{result.accuracy:.2%} ({round(result.accuracy * tested):,} of {tested:,})"
    if unseen:
        accuracy += f"; {unseen:,} of a class not in the training data"
    if result.clean_accuracy is not None:
        accuracy += f"; {result.clean_accuracy:.2%} before the bit errors"
    if result.float_accuracy is not None:
        accuracy += f"; {result.float_accuracy:.2%} in floating point"
    rows = {
        "data": f"{printable(data.name)}: {_samples(data)}, {len(data.classes):,} classes",
        **_model_rows(result),
        "accuracy": accuracy,
        **_warning_row(result),
        "NumPy check": _check(result),
    }
    return list(rows.items())


def _samples(data: Dataset) -> str:
    x = data.x_train
    if not isinstance(x, Spans):
        return f"{len(x):,} training samples, {x.shape[1]:,} features"
    if x.window:
        return f"{len(x):,} training windows, {x.shape[1]:,} channels"
    return f"{len(x):,} training texts"


def _model_rows(result: Result) -> dict[str, str]:
    learned, remarks = result.run.learned, ""
    if learned.trained_on != len(result.data.y_train):
        remarks += f", learning from {learned.trained_on:,} samples"
    if learned.validation:
        best = result.kept_pass
        remarks += f"; kept pass 1 + {best}, with {learned.validation[best]:.2%} on validation"
    return result.classifier.describe(len(learned.updates), remarks)


def _warning_row(result: Result) -> dict[str, str]:
    guessed = result.commonest_class_accuracy
    guessing = f"always guessing the commonest class, which gets {guessed:.2%}"
    if not result.beats_commonest_class:
        return {"warning": f"no better than {guessing}"}
    variance = result.accuracy * (1 - result.accuracy) / len(result.data.y_test)
    if result.accuracy - guessed < 2 * variance**0.5:
        return {"warning": f"within two standard errors of {guessing}"}
    return {}


def _check(result: Result) -> str:
    if result.expected is None:
        return "skipped"
    for run in filter(None, (result.run, result.baseline)):
        if parts := result.expected.differences(run.learned):
            return f"FAILED: the {_name(run)} kernel differs in {', '.join(parts)}"
    whose = "both kernels'" if result.baseline else "the"
    return f"{whose} model and predictions match bit for bit"


def phase_rows(run: Run) -> list[list[str]]:
    total = run.total
    rows = [[f"phase ({_name(run)})", "instructions", "cycles", "delay", "energy", "share"]]
    for name, report in (*run.phases.items(), ("total", total)):
        share = f"{report.cycles / total.cycles:.1%}"
        rows.append([name, f"{report.instructions:,}", *_figures(report), share])
    return rows


def comparison_rows(run: Run, baseline: Run) -> list[list[str]]:
    # A single cost table of the user's prices both kernels, on the one core that it describes.
    where = " beside the unit" if baseline.total.description["has_unit"] else ""
    rows = [["", "", _name(run), _name(baseline) + where, "ratio"]]
    for name, ours, theirs in (
        ("training", run.training, baseline.training),
        ("inference", run.phases["inference"], baseline.phases["inference"]),
    ):
        measures = ("cycles", "delay_ns", "energy_pj")
        for measure, *figures in zip(measures, _figures(ours), _figures(theirs), strict=True):
            ratio = getattr(theirs, measure) / getattr(ours, measure)
            heading = name if measure == measures[0] else ""
            rows.append([heading, measure.partition("_")[0], *figures, f"{ratio:.1f}x"])
    return rows


def _figures(report: Report) -> list[str]:
    return [f"{report.cycles:,}", delay(report.delay_ns), energy(report.energy_pj)]


def _name(run: Run) -> str:
    return "RV32IM" if run.hardware.scalar else "Xhd"
