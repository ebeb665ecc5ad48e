"""The trainers, encoders and widths: against their formulas, floating point and each other."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import kstest

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.learn import Dataset, Hardware, Settings, load_dataset, train
from rvhd.learn.classifier import Observer
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.onlinehd.reference import Encoder, GaussianEncoder
from rvhd.learn.onlinehd.settings import MODEL_BITS, schedule
from rvhd.learn.onlinehd.training_loop import train_passes
from rvhd.learn.sampling import used_share, validation_split
from rvhd.learn.scaling import Scaling
from rvhd.learn.summary import summarise
from rvhd.learn.tuning import choose_scaling

SMALL = Settings(dim=2048, epochs=3, bandwidth=0.5)


@pytest.fixture(scope="module")
def digits():
    whole = load_dataset("digits")
    return replace(whole, x_train=whole.x_train[::4], y_train=whole.y_train[::4])


@pytest.mark.parametrize(
    "chosen",
    [
        *({"method": method, "rule": "paper"} for method in Settings.METHODS),
        *({"bits": bits} for bits in MODEL_BITS),
        {"encoder": "gaussian", "rule": "paper"},
    ],
    ids=str,
)
def test_every_method_matches_numpy_and_is_near_floating_point(digits, chosen):
    result = train(digits, replace(SMALL, **chosen), floating=True)
    assert result.matches_numpy
    assert result.float_accuracy > 0.85
    assert result.accuracy == pytest.approx(result.float_accuracy, abs=0.04)
    assert len(result.run.learned.updates) == (1 if "single" in chosen.get("method", "") else 4)


@pytest.mark.parametrize("method", ["onlinehd", "naive-retrain"])
def test_each_step_follows_the_published_rule(digits, method):
    settings = replace(SMALL, bits=16, epochs=1, method=method, rule="paper")
    rows, labels = choose_scaling(digits, settings).rows(digits.x_train), digits.y_train
    encodings = Encoder(64, 2048, settings.encoder_seed)(rows).astype(float)
    kernel = OnlineHDKernel(64, 10, settings, Hardware())
    samples, mistakes = kernel.load(rows, labels), 0
    for step in schedule(settings, len(rows)):
        if step.action == "bundle":
            kernel.bundle(samples, step.order)
            np.testing.assert_array_equal(kernel.counters, np.eye(10)[labels].T @ encodings)
            continue
        for i in step.order:
            before, h = kernel.counters.astype(float), encodings[i]
            cosines = before @ h / np.linalg.norm(h) / (np.linalg.norm(before, axis=1) + 1e-9)
            mistakes += kernel.learn(samples, np.array([i]), step.rate)
            if 0 < np.diff(np.sort(cosines))[-1] < 0.002:
                continue  # rounding may turn a near tie
            signs = np.eye(10)[labels[i]] - np.eye(10)[cosines.argmax()]
            weights = signs if settings.is_naive else signs * 16 * (1 - cosines)
            np.testing.assert_allclose((kernel.counters - before) @ h / (h @ h), weights, atol=0.7)
    assert mistakes > 10


def test_the_papers_rule_has_no_bundled_start_margin_or_falling_rate():
    settings = Settings(rule="paper", epochs=3)
    assert {(step.action, step.rate) for step in schedule(settings, 1000)} == {("learn", 16)}
    assert settings.margin_used == 0


def test_the_dense_encoder_is_normal_and_imitates_a_gaussian_kernel():
    encoder = GaussianEncoder(32, 16384, seed=99)
    assert kstest(encoder._bases.ravel() / 32, "norm").statistic < 0.012
    x = np.random.default_rng(0).random((30, 20))
    scaling, _ = Scaling.between("range", np.zeros(20), np.ones(20), x)
    scaling = replace(scaling, bandwidth=0.5, encoder="gaussian")
    h, z = encoder(scaling.rows(x)).astype(float), scaling.normalise(x)
    kernel = np.exp(-2 * (0.5 * np.linalg.norm(z[:, None] - z, axis=2)) ** 2)
    np.testing.assert_allclose(h @ h.T / (25.5 * 16384), kernel, atol=0.04)


@pytest.mark.parametrize("bits", MODEL_BITS)
def test_a_model_is_stored_and_compared_at_its_width(bits):
    beats = []
    for classes in (2, 3):
        kernel = OnlineHDKernel(64, classes, Settings(bits=bits), Hardware())
        before = kernel.machine.report()
        kernel.predict(kernel.load(np.ones((1, 64), np.int16)))
        costs = (kernel.machine.report() - before).by_instruction
        beats.append(
            sum(c.cycles - 4 * c.count for n, c in costs.items() if n[3:6] in ("dot", "sim"))
        )
    assert kernel._state("VECTOR_BYTES") == 4096 * bits // 8
    assert beats[1] - beats[0] == 4096 * bits // 256


@pytest.mark.parametrize("scalar", [False, True])
def test_only_32_bit_counters_hold_a_large_sum(scalar):
    rows, order = np.full((1, 64), 999, np.int16), np.zeros(10_000, int)
    exact = 10_000 * Encoder(64, 64, Settings().encoder_seed)(rows).astype(int)
    for bits, expected in ((32, exact), (16, exact.clip(-32768, 32767))):
        kernel = OnlineHDKernel(64, 1, Settings(dim=64, bits=bits), Hardware(scalar=scalar))
        kernel.bundle(kernel.load(rows, np.array([0]), keep_encodings=True), order)
        np.testing.assert_array_equal(kernel.counters, expected)


def test_saturated_counters_are_reported():
    data = Dataset.split(np.arange(16_000) % 2, np.arange(16_000) % 2)
    result = train(data, Settings(dim=32, method="naive-single", bandwidth=1))
    assert "are saturated; those of --bits 32 have room" in summarise(result)


class Scripted:
    """Gets as many validation samples right as the script says, and counts its passes."""

    def __init__(self, script):
        self.script, self.passes, self.saved = iter(script), 0, None

    def load(self, rows, labels=None, keep_encodings=False):
        return rows

    def learn(self, samples, order, rate):
        self.passes += 1
        return 0

    def predict(self, samples):
        return np.arange(len(samples)) >= next(self.script)

    def save(self):
        self.saved = self.passes

    def restore(self):
        self.passes = self.saved


@pytest.mark.parametrize(
    ("script", "made", "kept"),
    [
        ([1, 3, 2, 2, 9], 4, 2),
        ([1, 2, 3, 4, 5], 5, 5),
        ([4, 1, 4, 9], 3, 3),
        ([1, 2, 3, 5, 4], 5, 4),
    ],
)
def test_validation_stops_and_keeps_the_best_pass(script, made, kept):
    learner, settings = (
        Scripted(script),
        Settings(rule="paper", epochs=4, validation=0.5, patience=2),
    )
    rows, labels = np.zeros(20), np.zeros(20, int)
    history = train_passes(learner, rows, labels, settings, Observer(), keep_encodings=False)
    assert history.validation == [n / 10 for n in script[:made]]
    assert learner.passes == kept


def test_stopping_early_on_the_kernel(digits):
    noisy = replace(digits, y_train=np.where(np.arange(360) % 4, digits.y_train, 3))
    settings = replace(SMALL, dim=512, epochs=30, rule="paper", validation=0.25, patience=3)
    result = train(noisy, settings, baseline=True, curve=True)
    assert result.matches_numpy
    assert result.kept_pass < len(result.run.learned.updates) - 1 < 30
    assert result.accuracy == result.run.curve[result.kept_pass].accuracy
    assert result.trained_on == pytest.approx(270, abs=5)
    assert result.run.phases["validation"].cycles > 0


def test_shares_are_nested_and_stratified():
    data = Dataset.split(np.arange(500.0), np.arange(500) % 5 == 0)
    tenth, half = (used_share(data, share, 0) for share in (0.1, 0.5))
    assert list(np.bincount(tenth.y_train)) == [32, 8]
    assert set(tenth.x_train.flat) < set(half.x_train.flat)
    assert sorted(used_share(data, 1e-9, 0).y_train) == [0, 1]
    assert list(
        np.bincount(data.y_train[validation_split(data.x_train, data.y_train, 0.1, 0)[1]])
    ) == [
        32,
        8,
    ]
    with pytest.raises(RvhdError, match="no class has enough samples"):
        validation_split(np.eye(4), np.arange(4), 0.5, 0)


def test_bit_errors_hurt_wide_models_most(digits):
    lost = {}
    for bits in (1, 16):
        result = train(digits, replace(SMALL, bits=bits, bit_error_rate=0.05))
        assert result.matches_numpy
        lost[bits] = result.clean_accuracy - result.accuracy
        if bits == 1:
            learned = result.run.learned
            flipped = (learned.class_vectors < 0) != (learned.counters < 0)
            assert flipped.mean() == pytest.approx(0.05, abs=0.005)
    assert lost[1] < 0.02
    assert lost[16] > 0.3


def test_loading_again_and_again_takes_no_more_memory():
    kernel = OnlineHDKernel(64, 2, Settings(dim=256), Hardware())
    rows = np.random.default_rng(0).integers(-999, 999, (300, 64), np.int16)
    held = kernel.load(rows, np.arange(300) % 2, keep_encodings=True)
    kernel.bundle(held, np.arange(300))
    expected, starts = kernel.predict(held), set()
    for size in (300, 7, 150) * 20:
        samples = kernel.load(rows[:size], keep_encodings=size > 7)
        np.testing.assert_array_equal(kernel.predict(samples), expected[:size])
        starts.add(samples.descriptor)
    assert len(starts) == 2
    assert kernel.machine.allocate(1, off_chip=True) - held.blocks[0].start < 4 * 300 * 270
    np.testing.assert_array_equal(kernel.predict(held), expected)


def test_dense_bases_too_large_for_the_chip_are_refused():
    with pytest.raises(RvhdError, match="dense bases of 4,096 features"):
        OnlineHDKernel(4096, 2, Settings(dim=100_000, encoder="gaussian"), Hardware())


def test_the_command_passes_every_option_on(tmp_path):
    chosen = {"method": "naive-retrain", "rule": "paper", "encoder": "gaussian", "bits": 4}
    chosen |= {"dim": 256, "share": 0.1, "validation": 0.2, "patience": 1, "bit_error_rate": 0.01}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
    path = tmp_path / "out.json"
    outcome = CliRunner().invoke(main, ["train", "digits", "--float", f"--json={path}", *words])
    assert outcome.exit_code == 0, outcome.output
    assert "before the bit errors" in outcome.stdout
    result = json.loads(path.read_text())
    assert result.items() >= chosen.items()
    assert len(result["validation_accuracy"]) == len(result["updates"])
    assert result["float_accuracy"] > 0.6


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"method": "svm"}, "method must be onlinehd, .* or naive-single, not svm"),
        ({"share": 0}, "share must be above 0"),
        ({"bit_error_rate": 5}, "bit error rate must be from 0 to 1, not 5"),
        ({"validation": float("nan")}, "validation must be from 0 to 0.5"),
        ({"rule": "paper", "margin": 3}, "only OnlineHD by rvhd's rule has a margin"),
    ],
)
def test_bad_settings_are_named(chosen, message):
    with pytest.raises(RvhdError, match=message):
        Settings(**chosen)
