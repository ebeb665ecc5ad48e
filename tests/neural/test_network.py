import io
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.learn import Dataset, Hardware, load_dataset
from rvhd.learn.neural import Network, NetworkSettings, train_network
from rvhd.learn.neural.architecture import Architecture, Layer
from rvhd.learn.neural.floating import FloatNetwork
from rvhd.learn.neural.kernel import NetworkKernel
from rvhd.learn.neural.reference import NetworkReference
from rvhd.learn.neural.settings import ACTIVATIONS, LOSSES

KINDS = [(19, a, loss) for a in ACTIVATIONS for loss in LOSSES] + [(0, "relu", x) for x in LOSSES]


@pytest.fixture(scope="module")
def digits():
    return load_dataset("digits")


@pytest.fixture(scope="module")
def trained(digits):
    return train_network(digits, curve=True, floating=True)


@pytest.fixture(scope="module")
def blobs():
    labels = np.arange(90) % 3
    x = np.random.default_rng(0).normal(4 * np.eye(5)[labels])
    return x, np.array(["ant", "bee", "cat"])[labels]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_digits_is_within_one_and_a_half_points_of_scikit_learn(digits, trained):
    linear = train_network(digits, NetworkSettings(hidden=0))
    peers = MLPClassifier((128,), random_state=0), LogisticRegression()
    for result, peer in zip((trained, linear), peers, strict=True):
        peer.fit(digits.x_train / 16, digits.y_train)
        assert result.matches_numpy
        assert result.accuracy >= peer.score(digits.x_test / 16, digits.y_test) - 0.015


def test_fixed_point_keeps_the_accuracy_of_floating_point(trained):
    assert trained.accuracy == pytest.approx(trained.float_accuracy, abs=0.01)


def test_the_curve_ends_at_the_result(trained):
    curve = trained.run.curve
    assert len(curve) == 21
    assert curve[-1][:2] == (trained.accuracy, trained.run.training.cycles)


@pytest.mark.parametrize(("hidden", "activation", "loss"), KINDS)
@settings(max_examples=4)
@given(st.integers(0, 2**32), st.sampled_from([1, 50, 1030]), st.integers(1, 9), st.booleans())
def test_both_kernels_give_numpys_bits(hidden, activation, loss, seed, features, batch, wild):
    """Wild weights and rates saturate masters, sums and errors."""
    random = np.random.default_rng(seed)
    architecture = Architecture(
        NetworkSettings(hidden, 0, seed, batch, 1, activation, loss), features, 5, 8
    )
    start, rates = architecture.first_parameters(), architecture.rates(1e6 if wild else 1)
    if wild:
        start = tuple(
            Layer(random.integers(-32768, 32768, m.shape, np.int16), b + 999) for m, b in start
        )
    rows, labels = random.integers(-128, 128, (12, features), np.int8), random.integers(0, 5, 12)
    order, outcomes = random.integers(0, 12, 20), []
    models = [
        NetworkKernel(architecture, start, Hardware(scalar=scalar)) for scalar in (False, True)
    ]
    for model in (NetworkReference(architecture, start), *models):
        updates = model.learn(model.load(rows, labels), order, rates, seed % 2**32)
        arrays = [array for layer in model.parameters for array in layer]
        arrays += [*model.weights, model.scores(rows), model.predict(model.load(rows))]
        outcomes.append([updates, *(array.tolist() for array in arrays)])
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize("outputs", [1, 2, 31, 32, 33, 66])
def test_two_products_to_a_multiplication_are_exact_at_the_limits(outputs):
    """Partners pull the same way and opposite ways, with inputs that spend the budget exactly."""
    random = np.random.default_rng(outputs)
    architecture = Architecture(NetworkSettings(0), 300, outputs, 8)
    weights = random.choice([-128, 127, -1], (outputs, 1)).repeat(300, axis=1)
    start = (Layer((weights << 8).astype(np.int16), np.zeros(outputs, np.int32)),)
    patterns = [-128], [127], [-1], [1], [0], [-128, -127], [-128, 0, -127, -1], [127, -128]
    rows = np.array([np.resize(pattern, 300) for pattern in patterns], np.int8)
    for only_predicts in (False, True):
        kernel = NetworkKernel(
            architecture, start, Hardware(scalar=True), only_predicts=only_predicts
        )
        assert np.array_equal(kernel.weights[0], weights)
        assert np.array_equal(kernel.scores(rows), rows @ weights.T)


@pytest.mark.parametrize("scalar", [False, True])
def test_a_sample_is_learned_from_exactly_when_an_error_survives_rounding(scalar):
    """The rival's share of the softmax passes 1/256 in small steps."""
    architecture = Architecture(NetworkSettings(0, batch=1024), 2, 2, 12)
    masters = np.array([[127, 1], [-127, 0]], np.int16) << 8
    edge = round(np.log(255) * 2**architecture.score_point)
    start = (Layer(masters, np.array([edge, 0], np.int32)),)
    rows = np.array([(coarse, fine) for coarse in (-1, 0, 1) for fine in range(-127, 128)], np.int8)
    models = (
        NetworkKernel(architecture, start, Hardware(scalar=scalar)),
        NetworkReference(architecture, start),
    )
    order = np.arange(len(rows))
    ours, numpys = (model.learn(model.load(rows), order, (1,), 0) for model in models)
    assert 0 < ours == numpys < len(rows)


def test_inputs_too_long_for_a_scratch_memory_lie_in_main_memory():
    architecture = Architecture(NetworkSettings(3), 66_000, 2, 12)
    start = architecture.first_parameters()
    rows = np.random.default_rng(0).integers(-9, 9, (2, 66_000), np.int8)
    scores = NetworkKernel(architecture, start, Hardware()).scores(rows)
    assert np.array_equal(scores, NetworkReference(architecture, start).scores(rows))


def test_predicting_has_no_conflicts_and_needs_less_memory_than_training(digits, trained):
    report = trained.network.predict(digits.x_test).report
    dots = report.by_instruction["hv.dot.b"]
    assert dots.cycles == len(digits.x_test) * (128 * (4 + 64 // 32) + 10 * (4 + 128 // 32))
    ours, trainings = (r.to_json()["memory_bytes"] for r in (report, trained.run.training))
    assert ours <= trainings / 2


@pytest.mark.parametrize(("hidden", "activation", "loss"), KINDS)
def test_on_average_a_step_is_the_floating_point_one(hidden, activation, loss):
    random = np.random.default_rng(1)
    architecture = Architecture(NetworkSettings(hidden, activation=activation, loss=loss), 8, 4, 7)
    rows = random.normal(0, 40, (32, 8)).clip(-127, 127).astype(np.int8)
    labels, start = rows[:, :4].argmax(axis=1), architecture.first_parameters()
    # Masters that are whole weights, so that both networks start as the same function.
    start = tuple(Layer(masters & -256 | 128, biases) for masters, biases in start)
    before, real, afters = FloatNetwork(architecture, start), FloatNetwork(architecture, start), []
    # Low enough that no error passes 1, where the kernel clips it.
    targets = np.eye(4) / (4 if loss == "squared" else 1)
    real.step(rows, targets[labels], 0.1)
    for dither in random.integers(0, 2**32, 200).tolist():
        model = NetworkReference(architecture, start, targets=(128 * targets).astype(int))
        model.learn(model.load(rows, labels), np.arange(32), architecture.rates(0.1), dither)
        afters.append(FloatNetwork(architecture, model.parameters))
    for layer, part in np.ndindex(len(start), 2):
        ours = np.mean([after.layers[layer][part] for after in afters], axis=0)
        theirs, old = real.layers[layer][part], before.layers[layer][part]
        # Some difference stays: a ReLU that rounds to zero passes no error back.
        assert np.linalg.norm(ours - theirs) < 0.3 * np.linalg.norm(theirs - old)
        assert np.linalg.norm(ours - old) == pytest.approx(np.linalg.norm(theirs - old), rel=0.15)


def test_the_floating_point_step_descends_the_loss_itself():
    random = np.random.default_rng(2)
    architecture = Architecture(NetworkSettings(3, activation="sigmoid", loss="squared"), 4, 2, 6)
    rows, targets = random.integers(-64, 64, (5, 4)), random.normal(size=(5, 2))
    still, moved = (FloatNetwork(architecture, architecture.first_parameters()) for _ in range(2))
    moved.step(rows, targets, 1)
    # The sigmoid's slope is taken four times, to keep its bits.
    rates = np.array(architecture.real_rates(1)) * (4, 1)
    for (weights, _), (after, _), rate in zip(still.layers, moved.layers, rates, strict=True):
        losses = []
        for nudge in (1e-6, -2e-6, 1e-6):
            weights[0, 0] += nudge
            losses.append(np.square(still.forward(rows)[-1] - targets).sum() / 2)
        slope = (losses[0] - losses[1]) / 2e-6
        assert after[0, 0] - weights[0, 0] == pytest.approx(-rate * slope, rel=1e-4)


def test_the_worked_network_fits_its_random_targets():
    """Sigmoid and squared loss, 1000-100-10, on one batch of 64 standard normal rows."""
    random = np.random.default_rng(0)
    rows = random.normal(0, 32, (64, 1000)).clip(-127, 127).astype(np.int8)
    targets = np.rint(random.normal(0, 128, (64, 10))).astype(int)
    architecture = Architecture(
        NetworkSettings(100, batch=64, activation="sigmoid", loss="squared"), 1000, 10, 10
    )
    kernel = NetworkKernel(
        architecture, architecture.first_parameters(), Hardware(), targets=targets
    )
    samples = kernel.load(rows, np.arange(64))

    def loss():
        return np.square(kernel.scores(rows) / 2**architecture.score_point - targets / 128).sum()

    first = loss()
    for dither in random.integers(0, 2**32, 150).tolist():
        kernel.learn(samples, np.arange(64), architecture.rates(1), dither)
    assert loss() < first / 50


def test_a_network_survives_being_stored(digits, trained):
    file = io.BytesIO()
    np.savez(file, **trained.network.to_arrays())
    file.seek(0)
    network = Network.from_arrays(np.load(file))
    prediction = network.predict(digits.x_test)
    assert network.passes == 21
    assert prediction.matches_numpy
    assert np.array_equal(prediction.labels, trained.predictions)
    assert prediction.report.cycles == trained.run.phases["inference"].cycles


def test_arrays_that_do_not_fit_together_are_refused(trained):
    arrays = trained.network.to_arrays()
    for name in arrays:
        with pytest.raises(RvhdError, match=name):
            Network.from_arrays({key: value for key, value in arrays.items() if key != name})
    for name in ("masters_1", "biases_0", "scaling_weight", "classes"):
        with pytest.raises(RvhdError, match="must be"):
            Network.from_arrays(arrays | {name: arrays[name][1:]})


def test_training_goes_on_with_some_of_the_classes(blobs):
    x, y = blobs
    first = train_network(Dataset.split(x, y), NetworkSettings(16, epochs=0, rate=0.02))
    later = Dataset.from_arrays(x[y != "ant"], y[y != "ant"], x, y)
    result = train_network(later, NetworkSettings(16), start=first.network, baseline=True)
    assert result.matches_numpy
    assert result.network.passes == 22
    assert np.array_equal(result.predictions[y != "ant"], y[y != "ant"])
    with pytest.raises(RvhdError, match="built with hidden 16, not 128"):
        train_network(later, NetworkSettings(), start=first.network)
    with pytest.raises(RvhdError, match="no output for the class 'dog'"):
        train_network(Dataset.split(x, np.where(y == "ant", "dog", y)), start=first.network)


def test_bit_flips_have_their_rate_and_cost_accuracy(digits, trained):
    network = trained.network
    flipped = network.with_bit_flips(0.1, seed=0)
    changes = network.parameters[0].weights ^ flipped.parameters[0].weights
    by_bit = np.unpackbits(changes.view(np.uint8).reshape(-1, 1), axis=1).mean(axis=0)
    assert by_bit == pytest.approx(0.1, abs=0.015)
    result = train_network(digits, replace(trained.settings, bit_error_rate=0.1))
    assert result.matches_numpy
    assert result.accuracy + 0.1 < trained.accuracy == result.clean_accuracy
    assert np.array_equal(result.predictions, flipped.predict(digits.x_test).labels)


@pytest.mark.parametrize(
    "wrong", [{"hidden": -1}, {"batch": 0}, {"rate": float("nan")}, {"loss": "hinge"}]
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(RvhdError, match=f"{next(iter(wrong))} must be"):
        NetworkSettings(**wrong)


def test_a_network_too_large_for_the_chip_is_refused():
    with pytest.raises(RvhdError, match="do not fit"):
        Architecture(NetworkSettings(4096), 100_000, 2, 8)


@pytest.mark.parametrize(("model", "sizes"), [("mlp", "5-128-3"), ("softmax", "5-3")])
def test_the_command_reports_as_it_does_for_onlinehd(blobs, tmp_path, monkeypatch, model, sizes):
    monkeypatch.chdir(tmp_path)
    np.savez("d.npz", x=blobs[0], y=blobs[1])
    outcome = CliRunner().invoke(
        main, f"train d.npz --model {model} --baseline --float --json r.json"
    )
    assert outcome.exit_code == 0, outcome.output
    assert f" {sizes}, 8-bit weights" in outcome.output
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["model"], report["matches_numpy"]) == (model, True)
    assert min(report["accuracy"], report["float_accuracy"]) > 0.9
    assert list(report["phases"]) == ["setup", "first pass", "retraining", "inference"]
    assert sum(phase["cycles"] for phase in report["phases"].values()) == report["cycles"]
    assert not any(name.startswith("hv.") for name in report["baseline"]["by_instruction"])
    assert min(report["energy_pj"], report["simulation_seconds"]) > 0


def test_the_command_flips_bits(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("d.npz", x=blobs[0], y=blobs[1])
    outcome = CliRunner().invoke(main, "train d.npz --model mlp --bit-error-rate 0.3")
    assert outcome.exit_code == 0, outcome.output
    assert "30% of the weights' bits" in outcome.output


@pytest.mark.parametrize(
    "options",
    ["--dim 64 --model mlp", "--bits 1 --model mlp", "--hidden 9 --model softmax", "--batch 4"],
)
def test_an_option_that_the_model_would_ignore_is_refused(options):
    outcome = CliRunner().invoke(main, f"train digits {options}")
    assert outcome.exit_code == 1
    assert f"{options.split()[0]} does not apply to --model" in outcome.output
