"""An OnlineHD model.

The counters are all that training learns. The encoder is drawn again from the seed, and the class
vectors are narrowed again from the counters, so one form serves every encoder and width.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from rvhd.errors import RvhdError
from rvhd.isa import VECTOR_ALIGNMENT
from rvhd.learn.classifier import Classifier, History, Image, Observer, Tuner
from rvhd.learn.data.dataset import MAX_CLASSES, Array, Dataset
from rvhd.learn.data.splits import Grouping
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.members import Members
from rvhd.learn.onlinehd.floating import FloatingModel
from rvhd.learn.onlinehd.kernel import OnlineHDKernel, omissions, onlinehd_program
from rvhd.learn.onlinehd.reference import OnlineHDReference
from rvhd.learn.onlinehd.settings import LOW_BITS, Settings
from rvhd.learn.onlinehd.training_loop import OnlineHDLearner, train_passes
from rvhd.learn.scaling import Rounding, Scaling
from rvhd.learn.settings import Hardware
from rvhd.program import Program

#: Where the features and the encodings would take more than this, every pass encodes again.
MAX_KEPT_BYTES = 1 << 30
#: A summary mentions saturated counters from this share on.
_NOTABLY_FULL = 0.001
#: What an exported program calls the arguments of hd_configure.
_CONFIGURATION = [
    f"MODEL_{name}" for name in ("FEATURES", "DIM", "CLASSES", "TABLE", "MARGIN", "ENCODER")
]
_RULES = {"rvhd": "rvhd's", "paper": "the paper's"}

_Exact = TypeVar("_Exact", OnlineHDKernel, OnlineHDReference)


@dataclass(frozen=True, eq=False)
class OnlineHDModel(Classifier):
    SETTINGS = Settings
    STORED: ClassVar[tuple[str, ...]] = (
        "dim",
        "epochs",
        "bits",
        "seed",
        "margin",
        "method",
        "rule",
        "encoder",
        "exhaustive",
    )
    BEFORE_FORMAT_2 = MappingProxyType({"exhaustive": True})
    FIXED: ClassVar[tuple[str, ...]] = ("dim", "bits", "seed", "encoder", "bandwidth")
    KERNEL: ClassVar[type[OnlineHDKernel]] = OnlineHDKernel

    settings: Settings
    #: A row for each class, or no rows before any training.
    counters: Array

    @classmethod
    def untrained(cls, data: Dataset, settings: Settings, tune: Tuner) -> Self:
        empty = np.zeros((0, settings.dim))
        return cls(settings, tune(data, settings), data.classes, empty)

    def trained(self, learner: _Exact, history: History | None = None) -> Self:
        return replace(self, counters=learner.counters)

    def _with_classes(self, new: Array, place: str) -> Self:
        classes = np.concatenate([self.classes, new])
        if len(classes) > MAX_CLASSES:
            raise RvhdError(f"{place}: takes the model past {MAX_CLASSES:,} classes")
        return replace(
            self, classes=classes, counters=np.pad(self.counters, [(0, len(new)), (0, 0)])
        )

    def forgets(self, classes: Array) -> str | None:
        has_new = len(classes) > len(self.classes)
        return "a new class would take over those it is not told from" if has_new else None

    @classmethod
    def program(cls, settings: Settings, hardware: Hardware) -> Program:
        return onlinehd_program(settings, hardware)

    @property
    def rounding(self) -> Rounding:
        return self.scaling.angle_rounding

    def rows(self, x: Array) -> Array:
        return self.scaling.rows(x)

    def defines(self) -> dict[str, int]:
        """The symbols with which kernels/onlinehd.s is assembled for this model."""
        return omissions(self.settings)

    def predictor(self, hardware: Hardware) -> OnlineHDKernel:
        return self.kernel(hardware, only_predicts=True)

    def cosines(self, x: Array, hardware: Hardware) -> Array:
        """Each sample's cosine with each class, of which the first highest is the prediction."""
        kernel = self.kernel(hardware, only_predicts=True, WITH_SCORES=1)
        return np.concatenate([kernel.cosines(kernel.load(rows)) for rows in self.batches(x)])

    def kernel(
        self,
        hardware: Hardware,
        advance: Advance = unreported,
        only_predicts: bool = False,
        **defines: int,
    ) -> OnlineHDKernel:
        kernel = self.KERNEL(
            self._row_width,
            len(self.classes),
            self.settings,
            hardware,
            advance,
            only_predicts=only_predicts,
            defines=self.defines() | defines,
        )
        return self._filled(kernel)

    def reference(self, advance: Advance = unreported) -> OnlineHDReference:
        shape = self._row_width, len(self.classes)
        return self._filled(OnlineHDReference(*shape, self.settings, advance))

    def train(
        self,
        learner: OnlineHDLearner,
        rows: Array,
        labels: Array,
        observer: Observer,
        grouping: Grouping,
    ) -> History:
        return train_passes(
            learner,
            rows,
            labels,
            self.settings,
            observer,
            keep_encodings=self._keeps_encodings(len(rows)),
            is_resumed=bool(len(self.counters)),
            grouping=grouping,
        )

    def visits(self, samples: int) -> int:
        return samples * self.settings.passes

    def floating_predictions(self, data: Dataset, advance: Advance) -> Array:
        def rows(x: Array) -> Array:
            return self.scaling.normalise(x) * self.scaling.bandwidth

        model = FloatingModel(data.x_train.shape[1], len(self.classes), self.settings, advance)
        self.train(model, rows(data.x_train), data.y_train, Observer(), data.grouping)
        return model.predict(model.load(rows(data.x_test)))

    def tester(self, rows: Array) -> Callable[[OnlineHDKernel], Array]:
        """Draws the encoder, and encodes the rows, only once."""
        reference = self.reference()
        samples = reference.load(rows, keep_encodings=self._keeps_encodings(len(rows)))

        def predictions(kernel: OnlineHDKernel) -> Array:
            reference.counters = kernel.counters
            return reference.predict(samples)

        return predictions

    def learned_arrays(self) -> dict[str, Array]:
        return {"counters": self.counters}

    def inference_arrays(self, learner: _Exact) -> dict[str, Array]:
        return {"class_vectors": learner.class_vectors}

    def describe(self, passes: int, remarks: str) -> dict[str, str]:
        settings, scaling = self.settings, self.scaling
        width = "binary" if settings.bits == 1 else f"{settings.bits}-bit"
        rule = "" if settings.is_naive else f" by {_RULES[settings.rule]} rule"
        if settings.is_tuned and settings.exhaustive:
            rule += ", exhaustive"
        rows = {
            "model": f"{width}, {settings.dim:,} dimensions, 1 + {passes - 1} passes, "
            f"seed {settings.seed}",
            "method": f"{settings.method}{rule}, {settings.encoder} encoder{remarks}",
            "scaling": f"by {scaling.name}, bandwidth {scaling.bandwidth:g}",
        }
        full = (abs(self.counters.astype(int)) >= 32767).mean()
        if settings.bits < 32 and full >= _NOTABLY_FULL:
            rows["counters"] = f"{full:.1%} are saturated; those of --bits 32 have room"
        return rows

    def to_json(self) -> dict[str, Any]:
        return {"bandwidth": self.scaling.bandwidth}

    def image(self, hardware: Hardware) -> Image:
        kernel = self.predictor(hardware)
        workspace = kernel.machine.memory.read(kernel.workspace.start, len(kernel.workspace))
        defines: dict[str, int | str] = {
            **self.defines(),
            **dict(zip(_CONFIGURATION, kernel.configuration, strict=True)),
            "WORKSPACE_BYTES": len(workspace),
        }
        sizes = [size for size, _ in kernel.small_areas]
        if not hardware.kernel:  # a user's copy may have other uses for it
            sizes[1] -= kernel.staging_bytes - kernel.needed_staging_bytes
            if 0 < kernel.needed_staging_bytes < kernel.staging_bytes:
                defines["SHORT_STAGING"] = kernel.needed_staging_bytes
        for number, (_, in_scratch) in enumerate(kernel.small_areas):
            defines[f"AREA_{number}_BYTES"] = sizes[number]
            defines[f"AREA_{number}_FITS"] = int(in_scratch)
        return Image("export/onlinehd.s", defines, {"workspace": workspace})

    @classmethod
    def _read(cls, members: Members, settings: Settings, scaling: Scaling, classes: Array) -> Self:
        if settings.encoder != scaling.encoder:
            raise RvhdError("its scaling is for another encoder")
        shape = len(classes), settings.dim
        if settings.bits == 32:
            counters = members.array("counters", np.int32, *shape, limit=32768 << LOW_BITS)
        else:
            counters = members.array("counters", np.int16, *shape)
        return cls(settings, scaling, classes, counters)

    @property
    def _row_width(self) -> int:
        return int(self.rows(self.scaling.low[None]).shape[1])

    def _keeps_encodings(self, samples: int) -> bool:
        sample_bytes = 2 * self._row_width + self.settings.dim + VECTOR_ALIGNMENT
        return self.settings.passes > 1 and samples * sample_bytes <= MAX_KEPT_BYTES

    def _filled(self, learner: _Exact) -> _Exact:
        if len(self.counters):
            learner.counters = self.counters
        return learner
