"""A training result as text for a terminal."""

from rvhd.learn.neural import NetworkResult
from rvhd.learn.training import Result, Run
from rvhd.simulator import Report
from rvhd.simulator.summary import delay, describe, energy, printable, table


def summarise(result: Result) -> str:
    sections = [_outcome(result), _phases(result.run)]
    if result.baseline:
        sections.append(_comparison(result.run, result.baseline))
    seconds = f"simulated in {result.run.simulation_seconds:.2f} s"
    if result.baseline:
        seconds += f", and the baseline in {result.baseline.simulation_seconds:.2f} s"
    sections.append(f"{describe(result.run.total.description)}\n{seconds}")
    return "\n\n".join(sections)


def _outcome(result: Result) -> str:
    data = result.data
    tested, unseen = len(data.y_test), int((data.y_test < 0).sum())
    accuracy = f"{result.accuracy:.2%} ({round(result.accuracy * tested):,} of {tested:,})"
    if unseen:
        accuracy += f"; {unseen:,} of a class not in the training data"
    rows = {
        "data": f"{printable(data.name)}: {len(data.x_train):,} training samples, "
        f"{data.x_train.shape[1]:,} features, {len(data.classes):,} classes",
        **(result.description if isinstance(result, NetworkResult) else _model(result)),
        "accuracy": accuracy,
        "NumPy check": _check(result),
    }
    return table(list(rows.items()), left=(0, 1))


def _model(result: Result) -> dict[str, str]:
    settings, scaling = result.settings, result.scaling
    kind = "binary" if settings.bits == 1 else f"{settings.bits}-bit"
    return {
        "model": f"{kind}, {settings.dim:,} dimensions, 1 + {settings.epochs} passes, "
        f"seed {settings.seed}",
        "scaling": f"by {scaling.name}, bandwidth {scaling.bandwidth:g}",
    }


def _check(result: Result) -> str:
    if result.expected is None:
        return "skipped"
    for run in filter(None, (result.run, result.baseline)):
        if parts := result.expected.differences(run.learned):
            return f"FAILED: the {_name(run)} kernel differs in {', '.join(parts)}"
    whose = "both kernels'" if result.baseline else "the"
    return f"{whose} model and predictions match bit for bit"


def _phases(run: Run) -> str:
    total = run.total
    rows = [[f"phase ({_name(run)})", "instructions", "cycles", "delay", "energy", "share"]]
    for name, report in (*run.phases.items(), ("total", total)):
        share = f"{report.cycles / total.cycles:.1%}"
        rows.append([name, f"{report.instructions:,}", *_figures(report), share])
    return table(rows)


def _comparison(run: Run, baseline: Run) -> str:
    rows = [["", "", _name(run), _name(baseline), "ratio"]]
    for name, ours, theirs in (
        ("training", run.training, baseline.training),
        ("inference", run.phases["inference"], baseline.phases["inference"]),
    ):
        measures = ("cycles", "delay_ns", "energy_pj")
        for measure, *figures in zip(measures, _figures(ours), _figures(theirs), strict=True):
            ratio = getattr(theirs, measure) / getattr(ours, measure)
            heading = name if measure == measures[0] else ""
            rows.append([heading, measure.partition("_")[0], *figures, f"{ratio:.1f}x"])
    return table(rows, left=(0, 1))


def _figures(report: Report) -> list[str]:
    return [f"{report.cycles:,}", delay(report.delay_ns), energy(report.energy_pj)]


def _name(run: Run) -> str:
    return "RV32IM" if run.hardware.scalar else "Xhd"
