"""A report as the text of a JSON file, a piece at a time, since it may have a million rows."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import get_args

from rvhd.costs.breakdowns import ROWS_IN_A_PIECE, Figures, Rows
from rvhd.costs.pricing import Cost
from rvhd.costs.report import Report
from rvhd.costs.summary import Breakdown
from rvhd.costs.waiting import Waiting


def json_pieces(
    before: Mapping[str, object], report: Report, after: Mapping[str, object]
) -> Iterator[str]:
    """The same as `json.dumps(before | report.to_json() | after, indent=1)`, and a new line."""
    yield json.dumps({**before, **report.totals_to_json()}, indent=1).removesuffix("\n}")
    for kind in get_args(Breakdown):
        yield f',\n "by_{kind}": '
        yield from _rows(report.rows(kind))
    yield "," + json.dumps(after, indent=1).removeprefix("{") + "\n" if after else "\n}\n"


def _rows(rows: Rows) -> Iterator[str]:
    fields = [*Cost._fields, *(Waiting._fields if rows.waiting else ())]
    template = ": {\n" + ",\n".join(f'   "{field}": %r' for field in fields) + "\n  }"

    @cache
    def value(figures: Figures) -> str:
        cost, waiting = figures
        return template % (*cost, *(waiting or ()))

    keys = map(json.encoder.encode_basestring_ascii, rows.names)
    members = map(str.__add__, keys, map(value, rows.figures()))
    opening = "{"
    while piece := ",\n  ".join(islice(members, ROWS_IN_A_PIECE)):
        yield f"{opening}\n  {piece}"
        opening = ","
    yield "\n }" if rows.names else "{}"
