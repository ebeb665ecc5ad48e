"""`rvhd reproduce`: its figures must be those of separate training runs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rvhd.experiments.paper.findings import least_share, passes_to_reach, spread
from rvhd.experiments.paper.paper_plots import draw
from rvhd.experiments.paper.plan import crossing
from rvhd.learn import Hardware, Settings, train
from rvhd.learn.experiments import Plan, Runner, Study, Workers, reproduce
from rvhd.learn.neural import NetworkSettings, train_network

PLAN = Plan(seeds=[5], dim=400, epochs=2)
PAPER = Settings(400, 2, bits=32, seed=5, rule="paper")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reproduction")


@pytest.fixture(scope="module")
def findings(data, folder):
    return reproduce(Runner(Study(data), folder, Workers(1)), PLAN).findings


def right(data, **changes):
    return pytest.approx(100 * train(data, replace(PAPER, **changes), check=False).accuracy)


def test_accuracies_are_those_of_separate_runs_by_the_papers_rule(data, findings):
    series = {name: values.item() for name, values in findings["accuracy"].series.items()}
    for name, method in {
        "naive, single pass": "naive-single",
        "naive, retrained": "naive-retrain",
        "OnlineHD, single pass": "onlinehd-single",
        "OnlineHD, iterative": "onlinehd",
    }.items():
        assert series[name] == right(data, method=method, encoder="gaussian")
    gain = series["OnlineHD, single pass"] - series["naive, retrained"]
    assert ["single pass over retrained", f"{gain:+.1f}", "+1.2"] in findings["accuracy"].table
    assert series["rvhd's defaults"] == right(data, bits=Settings().bits, rule="rvhd")
    assert min(series["SVM"], series["AdaBoost"], series["DNN"]) > 50
    assert findings["convergence"].series["OnlineHD"][0, 1] == right(
        data, epochs=1, encoder="gaussian"
    )
    assert findings["dimension"].series["2-bit"][0, 1] == right(data, bits=2, dim=20)
    assert findings["share"].series["OnlineHD, iterative"][0, 2] == right(data, share=0.25)


def test_the_tables_use_each_widths_own_dimension(data, findings):
    cells = findings["table2"].table[1][1:]
    dims = dict(zip((32, 16, 8, 4, 2, 1), (int(cell.strip(">")) for cell in cells), strict=True))
    wide, narrow = (train(data, replace(PAPER, bits=bits, dim=dims[bits])) for bits in (32, 4))
    relative = narrow.run.phases["inference"].edp / wide.run.phases["inference"].edp
    assert findings["table2"].series["inference"][0, 3] == pytest.approx(relative)
    lost = findings["table3"].series["4-bit"][0, -1]
    assert 100 * narrow.accuracy - lost == right(data, bits=4, dim=dims[4], bit_error_rate=0.15)


def test_costs_are_priced_again_without_simulating(data, folder, findings):
    runner = Runner(Study(data), folder, Workers(1))
    found = reproduce(runner, PLAN, ["cost"], "single", 64).findings
    assert (runner.simulated, [*found]) == (0, ["cost"])
    hardware = Hardware("single", 64)
    ours = train(data, replace(PAPER, bits=1), hardware).run.training
    theirs = train_network(data, NetworkSettings(epochs=2, seed=5), hardware).run.training
    gains = theirs.delay_ns / ours.delay_ns, theirs.energy_pj / ours.energy_pj
    assert found["cost"].series["Hadamard encoder"][0, :2] == pytest.approx(gains)


def test_every_finding_is_drawn(findings, tmp_path):
    picture = draw(findings, "data", tmp_path / "all.svg").read_text()
    assert len(findings) == 7
    assert all(found.title in picture for found in findings.values())


def test_the_command(rvhd):
    words = "--dim=128", "--epochs=1", "--seed=0,1", "--check", "-j1"
    result = rvhd("reproduce", "data.npz", "--only=Convergence", *words)
    assert result.exit_code == 0
    assert Path("reproduction/results.txt").read_text() in result.stdout
    assert Path("reproduction/convergence.png").read_bytes().startswith(b"\x89PNG")
    saved = json.loads(Path("reproduction/results.json").read_text())
    assert (saved["format"], saved["seeds"], saved["matches_numpy"]) == (1, [0, 1], True)
    assert np.shape(saved["findings"]["convergence"]["series"]["OnlineHD"]) == (2, 2)
    assert "no result is named table9" in rvhd("reproduce", "data.npz", "--only=table9").stderr
    assert "40 dimensions" in rvhd("reproduce", "data.npz", "--dim=10").stderr


def test_reading_curves():
    dims, accuracies = [100, 1000, 10_000], np.array([80.0, 90.0, 96.0])
    found = [crossing(dims, accuracies, target) for target in (70, 85, 90, 93, 97)]
    assert found == [100, 320, 1000, 3200, None]
    shares = [least_share(np.array([1, 2, 4, 3, 5]), level) for level in (1, 3, 5, 6)]
    assert shares == ["5%", "25%", "100%", "never"]
    curves = np.array([[1, 5, 3], [1, 2, 3], [1, 1, 1]])
    np.testing.assert_equal(passes_to_reach(curves, np.array([3, 3, 3])), [2, 3, np.nan])
    assert (spread(np.array([1, 2, 3])), spread(np.array([-0.01]))) == ("2.0 ± 1.0", "0.0")
