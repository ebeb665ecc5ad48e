"""What lets a job run in another process and be found again: its extensions, and its key."""

import hashlib
import os
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rvhd.isa import Extension, InstructionSet, load_isa


def extension_sources(isa: InstructionSet) -> tuple[Any, ...]:
    """What `load_isa` makes the users' instructions from, whatever the current folder."""
    own = [s for s in isa.sources if not isinstance(s, Extension) or s.is_user_defined]
    return tuple(map(_anywhere, own))


@cache
def load_once(sources: tuple[Any, ...], digest: str) -> InstructionSet:
    """`digest` tells the versions of the same files apart."""
    return load_isa(*sources)


def fingerprint(*values: object) -> str:
    """The same for equal values in every process, which a hash of their `repr` is not."""
    return hashlib.sha256(repr(_ordered(values)).encode()).hexdigest()[:32]


def _ordered(value: object) -> object:
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).digest()
    if is_dataclass(value):
        compared = [getattr(value, field.name) for field in fields(value) if field.compare]
        return type(value).__name__, _ordered(compared)
    if isinstance(value, Mapping):
        return sorted(repr(_ordered(item)) for item in value.items())
    if isinstance(value, Set):
        return sorted(repr(_ordered(member)) for member in value)
    if isinstance(value, list | tuple):
        return [_ordered(item) for item in value]
    return value


def _anywhere(source: object) -> object:
    is_file = isinstance(source, str | Path) and os.path.exists(source)
    return os.path.abspath(str(source)) if is_file else source
