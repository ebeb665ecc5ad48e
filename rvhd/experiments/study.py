"""Describes what is simulated. A study is what all of its runs share, and a trial is one run.

A trial's key is a hash of everything that could change its outcome: the data, the settings, users'
instructions and kernel, and rvhd's own code. So stored outcomes cannot be mixed up.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rvhd.cache import package_digest
from rvhd.costs.sampling import EnergyLevel, Sampling, sampling_of
from rvhd.errors import RvhdError
from rvhd.experiments.portable import extension_sources, fingerprint, load_once
from rvhd.isa import InstructionSet
from rvhd.isa.march import DEFAULT_MARCH, March, with_march
from rvhd.isa.stamps import describe_isa
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.data.spans import Spans
from rvhd.learn.onlinehd.kernel import onlinehd_program
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.settings import Hardware, ModelSettings
from rvhd.system import System
from rvhd.system.core import load_core
from rvhd.system.hierarchy import Hierarchy
from rvhd.system.timing import OffChip


@dataclass(frozen=True)
class Trial:
    settings: ModelSettings
    #: Use RV32IM alone.
    scalar: bool = False
    #: Test the model after every pass.
    curve: bool = False
    #: What it is simulated on, which matters only to a kernel that reads the time.
    core: str = "pipeline"
    lanes: int = 256
    off_chip: OffChip = field(default_factory=OffChip)
    #: The data SRAM, if it is given. It decides what lies off chip.
    memory_bytes: int | None = None
    hierarchy: Hierarchy = field(default_factory=Hierarchy)

    @property
    def training(self) -> Trial:
        """The same without bit errors. Trials that agree in this share one training."""
        return replace(self, settings=self.settings.changed(bit_error_rate=0.0))


@dataclass(frozen=True, eq=False)
class Study:
    data: Dataset
    #: The system that runs are priced on. A sweep's points change its core and its unit's width.
    system: System = field(default_factory=System)
    #: A copy of kernels/onlinehd.s to run in its place.
    kernel: str | Path | None = None
    #: Repeat every run in NumPy.
    check: bool = False
    energy: EnergyLevel | Sampling = "sampled"
    #: Other files that the data came from.
    sources: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.data.x_train, Spans):
            raise RvhdError(
                f"{self.data.name}: sweeps take rows; use rvhd train for windows and texts"
            )

    @cached_property
    def data_digest(self) -> str:
        data, digest = self.data, hashlib.sha256()
        for array in (data.x_train, data.y_train, data.x_test, data.y_test):
            digest.update(repr((array.dtype.str, array.shape, len(data.classes))).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def code_digest(self) -> str:
        return code_digest(self.system.isa, self.kernel)

    @cached_property
    def inputs(self) -> list[str]:
        """The files that no output may replace."""
        kernel = _kernel_files(self.system.isa, self.kernel)
        return [self.data.name, *self.sources, *self.system.inputs, *kernel]

    def key(self, trial: Trial) -> str:
        shared = self.data_digest, self.code_digest, sampling_of(self.energy), self.system.march
        return fingerprint(shared, self.check, asdict(trial) | {"core": load_core(trial.core)})

    @cached_property
    def portable(self) -> PortableStudy:
        sources = extension_sources(self.system.isa)
        kernel = os.path.abspath(self.kernel) if self.kernel else None
        return PortableStudy(
            data_digest=self.data_digest,
            code_digest=self.code_digest,
            extensions=sources,
            kernel=kernel,
            check=self.check,
            sampling=sampling_of(self.energy),
            march=self.system.march,
        )


@dataclass(frozen=True)
class PortableStudy:
    """A study without its data, in a form that can be sent to another process."""

    data_digest: str
    code_digest: str
    extensions: tuple[Any, ...]
    kernel: str | None
    check: bool
    sampling: Sampling
    march: March | None

    def load_isa(self) -> InstructionSet:
        return load_once(self.extensions, self.code_digest)


def code_digest(isa: InstructionSet, kernel: str | Path | None) -> str:
    """A digest of rvhd itself, the users' instructions and the user's kernel."""
    digest = hashlib.sha256(package_digest().encode())
    digest.update(describe_isa(with_march(isa, DEFAULT_MARCH)).encode())
    for file in _kernel_files(isa, kernel):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def _kernel_files(isa: InstructionSet, kernel: str | Path | None) -> list[str]:
    if not kernel:
        return []
    return list(onlinehd_program(Settings(), Hardware(isa=isa, kernel=kernel)).inputs)
