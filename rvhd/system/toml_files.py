"""Reads the TOML files that describe hardware, and refuses an entry by its file and its name."""

from __future__ import annotations

import marshal
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rvhd.cache import fetch, key_for
from rvhd.errors import RvhdError
from rvhd.files import reading

LARGEST = 1e12
_SHIPPED = Path(__file__).parent


def read_toml(path: Path, *formats: int) -> Section:
    """Read a file, which must be in one of these versions of its format."""
    try:
        with reading(path):
            entries = _shipped_entries(path) if path.is_relative_to(_SHIPPED) else _entries(path)
    except (ValueError, RecursionError) as error:
        raise RvhdError(f"{path}: not a TOML file: {error}") from error
    if (found := entries.get("format", "missing")) not in formats:
        known = " or ".join(map(str, formats))
        raise RvhdError(f"{path}: format is {found}, and this release reads format = {known}")
    return Section(entries, str(path))


def _entries(path: Path) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _shipped_entries(path: Path) -> dict[str, Any]:
    """A shipped file's entries are cached, since parsing takes a twentieth of a short run."""
    key = key_for("toml", path.read_bytes())
    return dict(marshal.loads(fetch(key, lambda: marshal.dumps(_entries(path)))))


def parse_size(text: str) -> int:
    """Read a size such as `64K` as bytes, or raise `ValueError`."""
    if not (found := re.fullmatch(r"\s*([0-9]{1,12})\s*(?:([KM])I?)?B?\s*", text.upper())):
        raise ValueError("give a size such as 65536, 64K or 1MiB")
    return int(found[1]) << {None: 0, "K": 10, "M": 20}[found[2]]


class Section(NamedTuple):
    """A TOML table whose getters check an entry, and name it and its file if it is wrong."""

    entries: dict[str, Any]
    file: str
    prefix: str = ""

    def get(self, name: str, kind: type, wanted: str, default: Any = None) -> Any:
        value = self.entries.get(name, default)
        if not isinstance(value, kind):
            raise self.refusal(name, wanted)
        return value

    def section(self, name: str, optional: bool = False) -> Section:
        entries = self.get(name, dict, "a table", {} if optional else None)
        return Section(entries, self.file, f"{self.prefix}{name}.")

    def one_of(self, name: str, choices: tuple[Any, ...], default: Any = None) -> Any:
        value = self.entries.get(name, default)
        if not any(value == choice and type(value) is type(choice) for choice in choices):
            raise self.refusal(name, f"one of {', '.join(map(str, choices))}")
        return value

    def names(self, name: str, known: Container[str], wanted: str) -> list[str]:
        """A list of known names, which is empty if the entry is left out."""
        names: list[str] = self.get(name, list, "a list of names", [])
        for item in names:
            if not isinstance(item, str) or item not in known:
                raise RvhdError(f"{self.file}: {self.prefix}{name} has {item!a}, not {wanted}")
        return names

    def whole_number(self, name: str, lowest: int, highest: int, default: int | None = None) -> int:
        value = self.entries.get(name, default)
        if type(value) is not int or not lowest <= value <= highest:
            raise self.refusal(name, f"a whole number from {lowest} to {highest}")
        return value

    def optional_whole_number(self, name: str, lowest: int, highest: int) -> int | None:
        return self.whole_number(name, lowest, highest) if name in self.entries else None

    def size(self, name: str) -> int:
        try:
            return parse_size(str(self.entries.get(name)))
        except ValueError:
            raise self.refusal(name, 'a size such as 65536 or "64K"') from None

    def number(self, name: str, lowest: float = 0, positive: bool = False) -> float:
        value: Any = self.entries.get(name)
        is_in_range = type(value) in (int, float) and lowest <= value <= LARGEST
        if not is_in_range or (positive and not value):
            start = "above" if positive else "from"
            raise self.refusal(name, f"a number {start} {lowest:g} to {LARGEST:g}")
        return float(value)

    def numbers(self, names: Iterable[str], *others: str) -> tuple[float, ...]:
        """The entries with these names. Any entry besides them and the `others` is refused."""
        self.allow(*names, *others)
        return tuple(self.number(name) for name in names)

    def allow(self, *names: str) -> None:
        if unknown := self.entries.keys() - set(names):
            known = ", ".join(names)
            raise RvhdError(f"{self.file}: unknown entry {self.prefix}{min(unknown)}; use {known}")

    def refusal(self, name: str, wanted: str) -> RvhdError:
        found = repr(self.entries[name])[:40] if name in self.entries else "missing"
        return RvhdError(f"{self.file}: {self.prefix}{name} is {found}; it must be {wanted}")
