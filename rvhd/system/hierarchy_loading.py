"""Reads wait states and caches from options, and from the `[memory]` table of a system file."""

import re
from dataclasses import replace
from typing import Any, Literal

from rvhd.errors import RvhdError
from rvhd.isa.words import WORD
from rvhd.system.hierarchy import DEFAULT_LINE, MAX_WAIT_STATES, Cache, Hierarchy, Region
from rvhd.system.toml_files import Section, parse_size

ENTRIES = (
    "code_wait_states",
    "data_wait_states",
    "flash_wait_states",
    "regions",
    "instruction_cache",
    "data_cache",
)
NONE = "none"

#: One number for code and data, or one for each, as a pair or as `"2:1"`.
WaitStates = int | tuple[int, int] | str
#: The flash's wait states.
Flash = int | Literal["none"]


def changed(
    hierarchy: Hierarchy,
    wait_states: WaitStates | None,
    flash: Flash | None,
    **caches: Cache | str | None,
) -> Hierarchy:
    """The hierarchy, with each part that is given in place of its own."""
    fields: dict[str, Any] = {}
    try:
        if isinstance(wait_states, str):
            wait_states = parse_wait_states(wait_states)
        for name, cache in caches.items():
            if cache is not None:
                cache = cache if isinstance(cache, Cache) else parse_cache(str(cache))
                fields[name] = None if cache == NONE else cache
    except ValueError as error:
        raise RvhdError(str(error)) from None
    if wait_states is not None:
        pair = wait_states if isinstance(wait_states, tuple) else (wait_states, wait_states)
        fields["code_wait_states"], fields["data_wait_states"] = pair
    if flash is not None:
        fields["flash"] = None if flash == NONE else flash
    return replace(hierarchy, **fields)


def parse_wait_states(text: str) -> tuple[int, int]:
    """Read `2` or `2:1`. Like the other parsers here, it raises `ValueError`."""
    code, colon, data = text.partition(":")
    wanted = "wait states such as 2, or 2:1 for code and data"
    return _wait_count(code, wanted), _wait_count(data if colon else code, wanted)


def parse_flash(text: str) -> Flash:
    if text.strip().lower() == NONE:
        return "none"
    return _wait_count(text, "the flash's wait states, such as 2, or none")


def parse_cache(text: str) -> Cache | Literal["none"]:
    if text.strip().lower() == NONE:
        return "none"
    try:
        size, *line_and_ways = map(parse_size, text.split(":", 2))
    except ValueError:
        raise ValueError("give a cache as SIZE:LINE:WAYS, such as 4K:32:2 or 4K, or none") from None
    try:
        return Cache(size, *line_and_ways)
    except RvhdError as error:
        raise ValueError(str(error)) from None


def read_hierarchy(memory: Section) -> Hierarchy:
    code = memory.optional_whole_number("code_wait_states", 0, MAX_WAIT_STATES)
    data = memory.optional_whole_number("data_wait_states", 0, MAX_WAIT_STATES)
    flash = memory.optional_whole_number("flash_wait_states", 0, MAX_WAIT_STATES)
    if code is not None and flash is not None:
        raise RvhdError(
            f"{memory.file}: code is in flash, so give memory.flash_wait_states "
            "without memory.code_wait_states"
        )
    listed = memory.get("regions", list, "a list of tables", [])
    numbered = memory._replace(entries={f"regions[{n}]": entry for n, entry in enumerate(listed)})
    regions = tuple(_region(numbered.section(name)) for name in numbered.entries)
    caches = _cache(memory, "instruction_cache"), _cache(memory, "data_cache")
    try:
        return Hierarchy(code or 0, data or 0, flash, regions, *caches)
    except RvhdError as error:
        raise RvhdError(f"{memory.file}: memory.regions: {error}") from None


def _wait_count(text: str, wanted: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,3}\s*", text) or int(text) > MAX_WAIT_STATES:
        raise ValueError(f"give {wanted}; a memory has from 0 to {MAX_WAIT_STATES}")
    return int(text)


def _region(entry: Section) -> Region:
    entry.allow(*Region._fields)
    waits = entry.whole_number("wait_states", 0, MAX_WAIT_STATES)
    return Region(entry.whole_number("start", 0, WORD), entry.size("size"), waits)


def _cache(memory: Section, name: str) -> Cache | None:
    if name not in memory.entries:
        return None
    memory.get(name, dict, 'a table such as { size = "4K", line = 32, ways = 2 }')
    entry = memory.section(name)
    entry.allow("size", "line", "ways")
    size = entry.size("size")
    line = entry.size("line") if "line" in entry.entries else DEFAULT_LINE
    try:
        return Cache(size, line, entry.entries.get("ways", 1))
    except RvhdError as error:
        raise RvhdError(f"{memory.file}: memory.{name}: {error}") from None
