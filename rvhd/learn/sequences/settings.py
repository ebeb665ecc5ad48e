"""The settings of OnlineHD for windows and for texts, and which of them some data needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.data.spans import Spans
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.settings import ModelSettings, whole_number

SEQUENCE_ENCODERS = ("record", "ngram")
OWN_FIELDS = ("ngram", "levels")
#: With more, a sample's encoding and the spare vectors would not fit a scratch memory together.
MAX_SEQUENCE_DIM = 1 << 15
MAX_NGRAM = 16
#: A level is a byte.
MAX_LEVELS = 256


@dataclass(frozen=True)
class SequenceSettings(Settings):
    #: The data chooses these kinds, and no method's name does.
    METHODS = MappingProxyType({})

    #: How many rows or bytes in a row are bound together.
    ngram: int = 3

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            raise RvhdError("windows and texts are encoded without a bandwidth; leave it out")
        if self.encoder not in self.ENCODERS:
            raise RvhdError("windows and texts have encoders of their own; leave the encoder out")
        super().__post_init__()
        self._check("dim", whole_number, 1, MAX_SEQUENCE_DIM)
        self._check("ngram", whole_number, 1, MAX_NGRAM)


@dataclass(frozen=True)
class WindowSettings(SequenceSettings):
    KIND = "windows"
    ENCODERS = ("record",)

    encoder: str = "record"
    #: Into how many steps each channel's range is cut.
    levels: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("levels", whole_number, 2, MAX_LEVELS)


@dataclass(frozen=True)
class TextSettings(SequenceSettings):
    KIND = "text"
    ENCODERS = ("ngram",)

    encoder: str = "ngram"


def settings_suiting(
    data: Dataset, settings: ModelSettings, defaults: Mapping[str, object] | None = None
) -> ModelSettings:
    """Plain `Settings` become those for windows or texts, if that is what the data holds.

    The fields that they gain come from `defaults`, which are a user's or an earlier model's.
    """
    x = data.x_train
    own = {name: value for name, value in (defaults or {}).items() if name in OWN_FIELDS}
    if not isinstance(x, Spans):
        if own or isinstance(settings, SequenceSettings):
            raise RvhdError(f"{data.name}: holds rows, and these settings are for windows or texts")
        return settings
    kind = WindowSettings if x.window else TextSettings
    samples = "windows" if x.window else "texts"
    if "levels" in own and kind is TextSettings:
        raise RvhdError(f"{data.name}: texts have no levels; leave them out")
    if type(settings) not in (Settings, kind):
        raise RvhdError(
            f"{data.name}: {samples} need OnlineHD or a naive method, "
            f"and these settings are for a {settings.KIND} model"
        )
    fields: dict[str, Any] = own | vars(settings)
    if fields["encoder"] == Settings.encoder:
        del fields["encoder"]
    return kind(**fields)
