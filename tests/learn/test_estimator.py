import pickle

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from rvhd.learn import Dataset, Model, OnlineHDClassifier, Settings, train
from rvhd.learn.onlinehd import estimator

WINE = Dataset.split(*load_wine(return_X_y=True), share=0.3)
X, Y = WINE.x_train, WINE.y_train


@parametrize_with_checks([OnlineHDClassifier(dim=256, epochs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_cross_validation_on_threads_scores_the_same_and_leaves_numpy_its_threads():
    classifier = OnlineHDClassifier(dim=256, epochs=1)
    expected, pools = cross_val_score(classifier, X, Y), threadpool_info()
    with parallel_config("threading"):
        np.testing.assert_equal(cross_val_score(classifier, X, Y, n_jobs=5), expected)
    assert threadpool_info() == pools


def test_it_is_the_model_and_the_costs_of_train(tmp_path):
    result = train(WINE, Settings(dim=512, epochs=2, bits=4, seed=7))
    fitted = clone(OnlineHDClassifier(512, epochs=2, bits=4, random_state=7)).fit(X, Y)
    fitted = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_equal(fitted.predict(WINE.x_test), result.predictions)
    assert fitted.cycles_ == result.run.training.cycles
    assert fitted.energy_pj_ == pytest.approx(result.run.training.energy_pj)
    predicting = Model.of(result).predict(WINE.x_test).report
    assert fitted.inference_report(WINE.x_test).cycles == predicting.cycles
    fitted.model_.save(tmp_path / "m.rvhd")
    counters = Model.load(tmp_path / "m.rvhd").classifier.counters
    np.testing.assert_equal(counters, result.run.learned.counters)


@pytest.mark.parametrize(
    "given",
    [
        {"bits": 1},
        *(pytest.param({"bits": bits}, marks=pytest.mark.slow) for bits in (2, 4, 8, 16, 32)),
        pytest.param({"bits": 1, "scalar": True}, marks=pytest.mark.slow),
    ],
)
def test_the_decision_function_is_the_centred_cosines(given):
    fitted = OnlineHDClassifier(2048, epochs=1, **given).fit(X, Y)
    reference = fitted.model_.classifier.reference()
    h = reference.encoder(fitted.model_.rows(X)).astype(float)
    expected = cosine_similarity(np.sign(h) if given["bits"] <= 2 else h, reference.class_vectors)
    expected -= expected.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(fitted.decision_function(X), expected, atol=0.03)


@pytest.mark.slow
def test_the_decision_function_agrees_with_a_race_that_stops_early():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(3000, 5)), random.choice(["no", "yes"], 100)
    fitted = OnlineHDClassifier(8192, epochs=0, bandwidth=4).fit(x[:100], y)
    decisions, reference = fitted.decision_function(x), fitted.model_.classifier.reference()
    np.testing.assert_equal(fitted.classes_[(decisions > 0).astype(int)], fitted.predict(x))
    full = cosine_similarity(reference.encoder(fitted.model_.rows(x)), reference.class_vectors)
    assert ((full[:, 1] - full[:, 0]) * np.where(decisions > 0, 1, -1) < -0.002).any()


def test_a_stream_that_starts_with_single_samples(monkeypatch):
    monkeypatch.setattr(estimator, "SETTLED_SAMPLES", 60)
    stream, costs = OnlineHDClassifier(1024), []
    for batch in np.split(np.random.default_rng(0).permutation(len(X)), [1, 2, 3, 9, 40, 70, 99]):
        stream.partial_fit(X[batch], Y[batch], classes=[0, 1, 2])
        assert stream.predict(X[:1])[0] in (0, 1, 2)
        costs.append(stream.cycles_)
    assert (np.diff(costs) > 0).all()
    assert stream.score(WINE.x_test, WINE.y_test) > 0.9
    assert X[0].tobytes() not in pickle.dumps(stream)


def test_partial_fit_goes_on_from_fit_and_refuses_new_labels():
    fitted = OnlineHDClassifier(512, epochs=0).fit(X, Y)
    scaling, cycles = fitted.model_.classifier.scaling, fitted.cycles_
    fitted.partial_fit(X[:5], Y[:5])
    assert fitted.model_.classifier.scaling is scaling and fitted.cycles_ > cycles
    with pytest.raises(ValueError, match="the label 9 is not among the classes"):
        fitted.partial_fit(X[:1], [9])


def test_bad_parameters_are_value_errors():
    with pytest.raises(ValueError, match="bits must be"):
        OnlineHDClassifier(bits=3).fit(X, Y)


def test_partial_fit_counts_samples_that_are_alike():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, (600, 3))
    y = x[:, 0] ^ (random.random(600) < 0.1)
    stream = OnlineHDClassifier(256, method="naive-single").partial_fit(x, y, classes=[0, 1])
    np.testing.assert_equal(stream.predict(x), x[:, 0])


def test_parameters_from_a_grid_of_arrays():
    given = {"dim": 64, "epochs": 1, "bits": 4, "lanes": 128, "bandwidth": 0.5}
    as_numpy = {name: np.array([value])[0] for name, value in given.items()}
    plain, other = (OnlineHDClassifier(**p).fit(X, Y) for p in (given, as_numpy))
    assert plain.cycles_ == other.cycles_
    with pytest.raises(ValueError, match="bandwidth must be"):
        OnlineHDClassifier(bandwidth="auto").fit(X, Y)
