import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_classification, make_moons

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.learn import Dataset, Hardware, Settings, load_dataset, train
from rvhd.learn.onlinehd.reference import OnlineHDReference
from rvhd.learn.onlinehd.settings import schedule
from rvhd.learn.tuning import choose_scaling

QUICK = Settings(dim=512, epochs=2)
random = np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits():
    return load_dataset("digits")


@pytest.fixture(scope="module")
def moons():
    return Dataset.split(*make_moons(200, noise=0.1, random_state=0))


def invoke(*arguments):
    return CliRunner().invoke(main, ["train", *map(str, arguments)])


def test_the_demo(tmp_path):
    outcome = invoke("digits", "--baseline", "--json", tmp_path / "out.json")
    assert outcome.exit_code == 0, outcome.output
    assert "both kernels' model and predictions match bit for bit" in outcome.stdout
    result = json.loads((tmp_path / "out.json").read_text())
    assert result["accuracy"] > 0.975
    assert result["matches_numpy"] is True
    assert result["simulation_seconds"] > 0
    phases, baseline = result["phases"], result["baseline"]
    assert list(phases) == ["setup", "first pass", "retraining", "inference"]
    assert sum(phase["cycles"] for phase in phases.values()) == result["cycles"]
    assert sum(p["energy_pj"] for p in phases.values()) == pytest.approx(result["energy_pj"])
    assert baseline["training"]["cycles"] >= 20 * result["training"]["cycles"]
    assert not any(mnemonic.startswith("hv.") for mnemonic in baseline["by_instruction"])


@pytest.mark.parametrize(
    ("settings", "least"),
    [(Settings(bits=1), 0.96), (Settings(epochs=0), 0.95), (Settings(dim=10_000, epochs=3), 0.97)],
)
def test_other_models_learn_digits(digits, settings, least):
    result = train(digits, settings)
    assert result.matches_numpy
    assert result.accuracy > least


def test_the_binary_model_also_gains_twenty_times(digits):
    result = train(digits, Settings(bits=1), baseline=True, check=False)
    assert result.baseline.training.cycles >= 20 * result.run.training.cycles


def test_the_shortcuts_save_most_of_the_work_and_little_else(digits):
    short, full = (
        train(digits, Settings(bits=4, bandwidth=0.7, exhaustive=exhaustive), check=False)
        for exhaustive in (False, True)
    )
    assert short.run.training.cycles < full.run.training.cycles / 4
    assert short.run.phases["inference"].cycles < full.run.phases["inference"].cycles / 2
    assert short.accuracy == pytest.approx(full.accuracy, abs=0.01)


def test_the_default_width_is_4_only_with_the_shortcuts():
    exact = Settings(exhaustive=True), Settings(rule="paper"), Settings(method="naive-single")
    assert [settings.bits for settings in (Settings(), *exact)] == [4, 8, 8, 8]


def test_hardware_changes_only_the_costs(moons):
    machines = Hardware("single", 1024), Hardware(), Hardware(lanes=32), Hardware(scalar=True)
    runs = [train(moons, QUICK, hardware, check=False).run for hardware in machines]
    assert not any(run.learned.differences(runs[0].learned) for run in runs)
    assert (np.diff([run.total.cycles for run in runs]) > 0).all()


@pytest.mark.parametrize("epochs", [0, 2, 20])
def test_each_pass_visits_every_sample_once_as_the_rate_falls(epochs):
    steps = list(schedule(Settings(epochs=epochs), 100))
    for epoch in range(epochs + 1):
        visited = np.concatenate([step.order for step in steps if step.epoch == epoch])
        assert sorted(visited) == list(range(100)) != list(visited)
    rates = [step.rate for step in steps if step.action == "learn"]
    assert rates == sorted(rates, reverse=True)
    assert (rates[0], rates[-1]) == (8, 1)


def test_seeds_repeat_and_differ(moons):
    first, again, other = (train(moons, replace(QUICK, seed=s)).run.learned for s in (1, 1, 2))
    assert not first.differences(again)
    assert "counters" in first.differences(other)


def test_encodings_too_large_to_keep_are_made_again(moons, monkeypatch):
    kept = train(moons, QUICK)
    monkeypatch.setattr("rvhd.learn.onlinehd.model.MAX_KEPT_BYTES", 0)
    remade = train(moons, QUICK)
    assert remade.matches_numpy
    assert not remade.run.learned.differences(kept.run.learned)
    assert remade.run.training.instructions > kept.run.training.instructions


@pytest.mark.parametrize("epochs", [0, 2])
def test_every_progress_bar_ends_full(moons, epochs):
    tasks = {}

    def progress(task, samples):
        tasks[task] = [-samples]
        return tasks[task].append

    train(moons, replace(QUICK, epochs=epochs), baseline=True, progress=progress)
    assert {task: sum(steps) for task, steps in tasks.items()} == {
        "Xhd": 0,
        "RV32IM": 0,
        "NumPy": 0,
    }


def test_a_difference_from_numpy_fails_the_command(tmp_path, moons, monkeypatch):
    np.savez(tmp_path / "moons.npz", x=moons.x_train, y=moons.y_train)
    monkeypatch.setattr(OnlineHDReference, "bundle", lambda *arguments: None)
    outcome = invoke(tmp_path / "moons.npz", "--dim", 256)
    assert outcome.exit_code == 1
    assert "FAILED: the Xhd kernel differs in counters" in outcome.stdout
    assert invoke(tmp_path / "moons.npz", "--dim", 256, "--no-check").exit_code == 0


@pytest.mark.parametrize("model", [["--dim", 256], ["--model", "mlp"]], ids=["onlinehd", "mlp"])
def test_a_model_that_does_not_beat_the_commonest_class_says_so(tmp_path, model):
    x, y = np.random.default_rng(0).random((80, 3)), np.arange(80) % 5 == 0
    np.savez(tmp_path / "noise.npz", x_train=x, y_train=y, x_test=x[[0] * 5], y_test=y[:5])
    files = tmp_path / "out.json", tmp_path / "out.html"
    outcome = invoke(tmp_path / "noise.npz", *model, "--json", files[0], "--html", files[1])
    warning = "no better than always guessing the commonest class, which gets 80.00%"
    assert warning in outcome.stdout
    assert warning in files[1].read_text()
    saved = json.loads(files[0].read_text())
    assert (saved["commonest_class_accuracy"], saved["beats_commonest_class"]) == (0.8, False)


def test_a_lead_that_chance_could_give_is_named(moons):
    result = train(moons, QUICK)
    assert "commonest" not in result._repr_html_()
    # Of the 40 test samples, 22 are now predicted right, and 20 are of the commonest class.
    result.run.learned.predictions = np.where(np.arange(40) < 22, moons.y_test, 1 - moons.y_test)
    assert "within two standard errors of always guessing" in result._repr_html_()


def test_test_data_has_no_say(moons):
    other = replace(moons, x_test=moons.x_test * 1e6, y_test=1 - moons.y_test)
    np.testing.assert_equal(vars(choose_scaling(other, QUICK)), vars(choose_scaling(moons, QUICK)))


SPOILERS = {
    "constant columns": lambda x: np.hstack([x, np.full((len(x), 40), 7.0)]),
    "scales and offsets": lambda x: (x + 1e6) * 10 ** random.uniform(-100, 100, x.shape[1]),
    "stray outliers": lambda x: np.where(random.random(x.shape) < 0.003, 1e9, x),
    "frequent sentinels": lambda x: np.where(random.random(x.shape) < 0.02, -9999, x),
    "long tails": lambda x: np.exp(0.7 * x),
    "noise columns": lambda x: np.hstack([x, random.normal(0, 100, (len(x), 200))]),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_awkward_columns_and_sorted_rows_still_learn(digits, spoil):
    order = np.argsort(digits.y_train)
    data = Dataset.split(spoil(digits.x_train[order]), digits.y_train[order])
    assert train(data, Settings(dim=2048, epochs=8), check=False).accuracy > 0.93


def test_more_features_than_dimensions_and_samples():
    x, y = make_classification(
        600, 3000, n_informative=20, n_redundant=200, class_sep=3, random_state=0
    )
    result = train(Dataset.split(x, y, share=0.7), Settings(dim=999))
    assert result.matches_numpy
    assert result.accuracy > 0.9


@pytest.mark.parametrize("bits", [1, 8])
def test_two_samples_of_one_feature(bits):
    data = Dataset.from_arrays([0.0, 5.0], ["low", "high"], [1, 4, 99], ["low", "high", "high"])
    result = train(data, Settings(bits=bits))
    assert result.matches_numpy
    assert list(result.predictions) == ["low", "high", "high"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--dim 0", "dim must be a whole number from 1 to 1,048,576, not 0"),
        ("--epochs -1", "epochs must be"),
        ("--seed -1", "seed must be"),
        ("--bits 3", "bits must be 1, 2, 4, 8, 16 or 32, not 3"),
        ("--bandwidth nan", "bandwidth must be above 0"),
        ("--scalar --baseline", "ask for one or the other"),
        ("--json no/such/folder.json", "cannot write"),
    ],
)
def test_bad_options_are_named(arguments, message):
    outcome = invoke("digits", *arguments.split())
    assert outcome.exit_code == 1
    assert message in outcome.stderr


def test_a_model_too_large_for_the_chip_is_refused():
    data = Dataset.split(np.arange(300.0), np.arange(300) // 3)
    with pytest.raises(RvhdError, match="100 classes of 1,048,576 dimensions do not fit"):
        train(data, Settings(dim=1 << 20))


def test_identical_samples_are_refused():
    with pytest.raises(RvhdError, match="all training samples are the same"):
        train(Dataset.split(np.ones((20, 3)), np.arange(20) % 2))
