"""Writes cost tables as TOML, with a line for each instruction, component or macro."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rvhd.system.cost_table import CostTable

_HEADER = """\
# A cost table from `rvhd characterize`: logic with its wires and its clock tree.
# docs/energy.md says what each entry means. Instructions' entries are in pJ.
"""


def table_text(table: CostTable) -> str:
    return _HEADER + toml_text(table.entries)


def toml_text(entries: Mapping[str, Any], prefix: str = "") -> str:
    """Each dictionary becomes a section, and those inside it become inline tables."""
    entries = rounded(dict(entries))
    sections = {name: value for name, value in entries.items() if isinstance(value, dict)}
    lines = list(_assignments({name: v for name, v in entries.items() if name not in sections}))
    for name, section in sections.items():
        lines.append(f"\n[{prefix}{name}]\n")
        if name == "memory":  # it has sections of its own, so that each macro gets a line
            lines.append(toml_text(section, f"{name}."))
        else:
            lines += _assignments(section)
    return "".join(lines)


def rounded(value: Any) -> Any:
    """A float, or those in nested dictionaries, to four significant digits."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _assignments(entries: Mapping[str, Any]) -> Iterator[str]:
    for key, value in entries.items():
        name = key if re.fullmatch(r"\w+", key, re.ASCII) else json.dumps(key)
        if isinstance(value, dict):
            yield f"{name} = {{ {', '.join(map(str.strip, _assignments(value)))} }}\n"
        else:
            yield f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
