from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1

from rvhd.learn import Dataset, Settings, train
from rvhd.learn.tuning import BANDWIDTHS, _Judge, _tight_limits, choose_scaling, tune


def grades(copied=0):
    """Like scores from a tasting: ordered, uneven and noisy, with some rows entered twice."""
    x, score = make_friedman1(1500, noise=4, random_state=0)
    y = np.digitize(score, np.quantile(score, [0.03, 0.3, 0.75, 0.95]))
    rows = np.r_[:1500, :copied]
    return Dataset.split(x[rows], y[rows], share=0.4)


def flipped(copies=1):
    x, y = make_classification(1600, n_informative=10, n_classes=3, flip_y=0.2, random_state=0)
    rows = np.tile(np.arange(600), copies)
    return Dataset.from_arrays(x[rows], y[rows], x[600:], y[600:])


CASES = {
    "noisy": (flipped(), {}),
    "noisy, with some copies": (grades(copied=400), {}),
    "noisy, with many copies": (grades(copied=1500), {"dim": 2048}),
    "few dimensions": (grades(copied=400), {"dim": 256}),
    "binary": (flipped(), {"bits": 1}),
    "naive": (grades(), {"method": "naive-single"}),
}


@pytest.mark.parametrize(("data", "options"), CASES.values(), ids=CASES)
def test_the_choice_is_within_three_points_of_the_best_bandwidth(data, options):
    settings = Settings(**{"dim": 1024, "epochs": 6} | options)
    tuning = tune(data)
    chosen = tuning.scaling_for(settings)

    def tuned(data, settings):
        return tuning.scaling_for(settings)

    accuracy = {
        b: train(data, replace(settings, bandwidth=b), check=False, tune=tuned).accuracy
        for b in {chosen.bandwidth, *BANDWIDTHS[::2]}
    }
    assert accuracy[chosen.bandwidth] > max(accuracy.values()) - 0.03


def test_the_seed_and_a_given_bandwidth_change_nothing_else():
    data = grades(copied=400)
    chosen = choose_scaling(data, Settings())
    for settings in (Settings(seed=1), Settings(bandwidth=chosen.bandwidth)):
        np.testing.assert_equal(vars(choose_scaling(data, settings)), vars(chosen))


def test_repeating_the_whole_training_set_changes_nothing():
    once, thrice = (choose_scaling(flipped(copies), Settings()) for copies in (1, 3))
    assert once.bandwidth == thrice.bandwidth


def test_a_fine_pattern_gets_a_high_bandwidth():
    x = np.random.default_rng(0).uniform(0, 4, (2000, 2))
    result = train(Dataset.split(x, x.astype(int).sum(axis=1) % 2), check=False)
    assert result.scaling.bandwidth >= 1.4
    assert result.accuracy > 0.9


def test_left_out_scores_are_those_of_fitting_without_the_sample():
    random = np.random.default_rng(0)
    rows, y = random.normal(0, 0.5, (130, 4)), random.integers(0, 3, 130)
    kernel = np.exp(-2 * 0.7**2 * ((rows[:, None] - rows) ** 2).sum(axis=2))
    known, new, targets = kernel[1:, 1:], kernel[0, 1:], np.eye(3)[y[1:]]
    judge = _Judge(rows, y, scored=1, pooled=130, total=130)
    ridge = new @ np.linalg.solve(known + 0.3 * np.eye(129), targets)
    cosines = new @ targets / np.sqrt(np.diag(targets.T @ known @ targets))
    assert judge.ridge(0.7).scores[0] == pytest.approx(ridge, abs=1e-4)
    assert judge.bundle(0.7).scores[0] == pytest.approx(cosines, abs=1e-4)


@pytest.mark.parametrize("count", [1, 2, 3, 10, 101])
def test_tight_limits_are_four_middle_deviations_from_the_median(count):
    random = np.random.default_rng(count)
    skewed = random.exponential(3, (60, count)) * random.choice([-1, 1], (60, 1))
    ordered = np.sort([*skewed, *skewed.round(), *(skewed > 5), np.ones(count)])
    for column, low, high in zip(ordered, *_tight_limits(ordered), strict=True):
        median = column[count // 2]
        deviations = sorted(abs(value - median) for value in column if value != median) or [0]
        typical = deviations[len(deviations) // 2]
        assert (low, high) == (median - 4 * typical, median + 4 * typical)
