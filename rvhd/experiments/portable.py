"""Gives a job a key that is the same in every process, and loads its extensions in a worker."""

import hashlib
import os
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rvhd.isa import Extension, InstructionSet, load_isa


def extension_sources(isa: InstructionSet) -> tuple[Any, ...]:
    """The arguments for `load_isa` that give the users' instructions, from any folder."""
    own = [s for s in isa.sources if not isinstance(s, Extension) or s.is_user_defined]
    return tuple(map(_absolute, own))


@cache
def load_once(sources: tuple[Any, ...], digest: str) -> InstructionSet:
    """Load extensions once in each process. `digest` tells versions of the same files apart."""
    return load_isa(*sources)


def fingerprint(*values: object) -> str:
    """A digest that is the same for equal values in every process, unlike that of a `repr`."""
    return hashlib.sha256(repr(_canonical(values)).encode()).hexdigest()[:32]


def _canonical(value: object) -> object:
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).digest()
    if is_dataclass(value):
        compared = [getattr(value, field.name) for field in fields(value) if field.compare]
        return type(value).__name__, _canonical(compared)
    if isinstance(value, Mapping):
        return sorted(repr(_canonical(item)) for item in value.items())
    if isinstance(value, Set):
        return sorted(repr(_canonical(member)) for member in value)
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return value


def _absolute(source: object) -> object:
    is_file = isinstance(source, str | Path) and os.path.exists(source)
    return os.path.abspath(str(source)) if is_file else source
