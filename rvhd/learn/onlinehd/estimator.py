"""OnlineHD as a scikit-learn classifier. Training and prediction run on the simulated core."""

from __future__ import annotations

from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import MAX_CLASSES, Array, Dataset, as_features, filled, medians
from rvhd.learn.data.tables.schema import Column, Schema
from rvhd.learn.model import Model
from rvhd.learn.onlinehd.model import OnlineHDModel
from rvhd.learn.onlinehd.settings import DEFAULT_MARGIN, EncoderName, Method, Rule, Settings
from rvhd.learn.result import COSTS
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware
from rvhd.learn.training import train
from rvhd.learn.tuning import choose_scaling
from rvhd.simulator import Report

#: A scaling that was chosen from fewer samples than this is chosen again.
SETTLED_SAMPLES = 2000


class EstimatorError(RvhdError, ValueError):
    """scikit-learn expects a ValueError."""


class OnlineHDClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `Settings` and `Hardware`, with `random_state` as the seed.

    Features need no scaling, and NaN is a missing value.

    Attributes
    ----------
    classes_ : the labels, sorted
    model_ : the `Model`, to save or export
    instructions_, cycles_, delay_ns_, energy_pj_ : the cost of training this model
    """

    _model: Model | None
    #: The first samples of `partial_fit` with their labels, and how many chose the scaling.
    _early: tuple[Array, Array] | None
    _scaled_by: int

    def __init__(
        self,
        dim: int = 4096,
        *,
        epochs: int = 20,
        bits: int | None = None,
        margin: int = DEFAULT_MARGIN,
        bandwidth: float | None = None,
        method: Method = "onlinehd",
        rule: Rule = "rvhd",
        encoder: EncoderName = "hadamard",
        validation: float = 0.0,
        patience: int = 5,
        exhaustive: bool = False,
        core: str = "pipeline",
        lanes: int = 256,
        scalar: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.dim = dim
        self.epochs = epochs
        self.bits = bits
        self.margin = margin
        self.bandwidth = bandwidth
        self.method = method
        self.rule = rule
        self.encoder = encoder
        self.validation = validation
        self.patience = patience
        self.exhaustive = exhaustive
        self.core = core
        self.lanes = lanes
        self.scalar = scalar
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train a new model."""
        x, labels = self._checked(X, y, reset=True)
        self._begin(unique_labels(labels))
        self._learn(x, labels, self.epochs, is_new=True)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Make one pass over these samples. The first call needs all the `classes`.

        A first small batch says little about the features' ranges. So the first samples are kept,
        and the model is made again from them each time they double, until they are enough.
        """
        is_first = not hasattr(self, "classes_")
        if is_first and classes is None:
            raise EstimatorError("classes must be passed on the first call to partial_fit")
        x, labels = self._checked(X, y, reset=is_first)
        known = unique_labels(classes) if is_first else self.classes_
        if classes is not None and not np.array_equal(unique_labels(classes), known):
            raise EstimatorError(f"classes must be those of the first call, {known.tolist()}")
        if len(strangers := np.setdiff1d(labels, known)):
            raise EstimatorError(f"the label {strangers.tolist()[0]!r} is not among the classes")
        if is_first:
            self._begin(known)
            self._early = x[:0], labels[:0]

        if self._early is None:
            return self._learn(x, labels, 0, is_new=False)
        early_x, early_labels = map(np.concatenate, zip(self._early, (x, labels), strict=True))
        self._early = early_x, early_labels
        if len(early_x) >= min(2 * self._scaled_by, SETTLED_SAMPLES) or self._model is None:
            # Nothing can be told apart yet, if the samples are all the same.
            if np.ptp(filled(early_x, medians(early_x)).astype(float), axis=0).any():
                self._learn(early_x, early_labels, 0, is_new=True, may_repeat=True)
                self._scaled_by = len(early_x)
                self._early = None if len(early_x) >= SETTLED_SAMPLES else self._early
            return self
        return self._learn(x, labels, 0, is_new=False)

    @property
    def model_(self) -> Model:
        check_is_fitted(self)
        if self._model is None:
            raise AttributeError("there is no model until two training samples differ")
        return self._model

    def predict(self, X: ArrayLike) -> Array:
        x = self._checked_features(X)
        if self._model is None and self._early is not None:
            return np.repeat(self._early[1][:1], len(x))
        return self.model_.predict(x, self._hardware(), check=False).labels

    def decision_function(self, X: ArrayLike) -> Array:
        """Each sample's cosine with each class, less their mean. `predict` gives the highest.

        With two classes it is one number a sample, which is above zero for `classes_[1]`.
        """
        x = self._checked_features(X)
        if self._model is None:
            cosines = np.equal.outer(self.predict(X), self.classes_).astype(float)
        else:
            classifier = cast(OnlineHDModel, self._model.classifier)
            cosines = classifier.cosines(filled(x, self._model.fill), self._hardware())
        if len(self.classes_) == 2:
            return np.asarray(cosines[:, 1] - cosines[:, 0])
        # A sample amid the data is like every class, which would blur a ranking of samples.
        return np.asarray(cosines - cosines.mean(axis=1, keepdims=True))

    def inference_report(self, X: ArrayLike) -> Report:
        """What predicting these samples costs: `cycles`, `energy_pj`, `by_function` and more."""
        x = self._checked_features(X)
        return self.model_.predict(x, self._hardware(), check=False).report

    def __sklearn_is_fitted__(self) -> bool:
        return (
            getattr(self, "_model", None) is not None or getattr(self, "_early", None) is not None
        )

    def _checked(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Array, Array]:
        x, labels = validate_data(self, X, y, reset=reset, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        return x, labels

    def _checked_features(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, ensure_all_finite="allow-nan"))

    def _hardware(self) -> Hardware:
        return Hardware(self.core, self.lanes, self.scalar)

    def _begin(self, classes: Array) -> None:
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise EstimatorError(
                f"needs from 2 to {MAX_CLASSES:,} classes, and has {len(classes):,} class(es)"
            )
        self.classes_ = classes
        self._scaled_by = 0
        self._model = self._early = None
        seed = self.random_state
        self._seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        for name in COSTS:
            setattr(self, f"{name}_", 0)

    def _learn(
        self, x: Array, labels: Array, epochs: int, is_new: bool, may_repeat: bool = False
    ) -> Self:
        names = {field.name for field in fields(Settings)}
        given = {name: value for name, value in self.get_params().items() if name in names}
        earlier = None if is_new else self._model
        try:
            settings = replace(Settings(**given), epochs=epochs, seed=self._seed)
            fill = earlier.fill if earlier else medians(as_features(x, "X"))
            x, y = filled(x, fill), np.searchsorted(self.classes_, labels)
            # Training ends by testing; one sample will do, and its cost is not counted.
            data = Dataset("X", x, y, x[:1], y[:1], self.classes_, fill, self._schema())
            run = earlier.train_on if earlier else train
            tune = _scaling_without_repeats if may_repeat else choose_scaling
            result = run(data, settings, self._hardware(), check=False, tune=tune)
        except RvhdError as error:
            raise EstimatorError(str(error)) from error
        model, report = Model.of(result), result.run.training
        # A stream's checksums would grow without end.
        self._model = replace(model, samples=earlier.samples) if earlier else model
        for name in COSTS:
            setattr(self, f"{name}_", getattr(self, f"{name}_") + getattr(report, name))
        return self

    def _schema(self) -> Schema | None:
        """With a data frame's names, `rvhd predict` finds the columns in any order."""
        columns = [Column(str(name), "number") for name in getattr(self, "feature_names_in_", ())]
        return Schema((*columns, Column("label", "label"))) if columns else None


def _scaling_without_repeats(data: Dataset, settings: Settings) -> Scaling:
    """Batches that come again would make a scaling look better than it is."""
    x, y = data.x_train, data.y_train
    keys = {(row.tobytes(), label): i for i, (row, label) in enumerate(zip(x, y, strict=True))}
    distinct = list(keys.values())
    return choose_scaling(replace(data, x_train=x[distinct], y_train=y[distinct]), settings)
