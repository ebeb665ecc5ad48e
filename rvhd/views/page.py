"""A run as one web page that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any
from zlib import crc32

from rvhd.costs.summary import describe
from rvhd.costs.waiting import headings
from rvhd.files import replacing
from rvhd.simulator import Machine, Report
from rvhd.simulator.trace import EVERY_CYCLE, Follower
from rvhd.suffixes import output_format
from rvhd.views import breakdowns
from rvhd.views.call_graph import OUTSIDE, calls_of
from rvhd.views.flame import SMALLEST_SHARE, Flame, flame_of
from rvhd.views.listings import Listings
from rvhd.views.pipeline import PAGE_INSTRUCTIONS, PipelineDiagram
from rvhd.views.rendering import render


@dataclass(frozen=True, repr=False)
class Page:
    html: str
    #: The files that it was made from, which `save` will not replace.
    inputs: tuple[str, ...] = ()

    def save(self, path: str | Path) -> None:
        with replacing(path, self.inputs) as stream:
            output_format(path, "html")
            stream.write(bytes(self))

    def __bytes__(self) -> bytes:
        return self.html.encode()

    def __repr__(self) -> str:
        return f"<Page of {len(self.html):,} characters; save it, or show it in a notebook>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; min-height: 480px; border: 0"
        page = escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def profile(
    machine: Machine,
    window: range = EVERY_CYCLE,
    functions: Collection[str | int] = (),
    max_instructions: int | None = None,
) -> Page:
    """Run the machine and make its page. The window and the functions place the diagram."""
    machine.profile_calls()
    diagram = PipelineDiagram(machine, window, PAGE_INSTRUCTIONS)
    Follower(machine, diagram, functions=functions).run(max_instructions)
    return run_page(machine, diagram)


def run_page(
    machine: Machine, diagram: PipelineDiagram | None = None, report: Report | None = None
) -> Page:
    """The page of all that the machine has run. Its flame chart needs `Machine.profile_calls`.

    Giving the machine's current `report` spares making another.
    """
    report = report or machine.report()
    flame = flame_of(report, "measured calls" if report.measurement else "whole run")
    has_calls = report.by_chain is not None
    values = {"title": machine.program.name, "outcome": machine.outcome, "has_calls": has_calls}
    return page_from("run.html", machine, report, diagram, flame, **values)


def page_from(
    template: str,
    machine: Machine,
    report: Report,
    diagram: PipelineDiagram | None,
    flame: Flame,
    **values: Any,
) -> Page:
    """Fill a template that is run.html, or extends it."""
    assets = files(__package__) / "templates"
    style, script = ((assets / name).read_text("utf-8") for name in ("page.css", "page.js"))
    calls = calls_of(report, machine.indirect_jumps())
    html = render(
        template,
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        report=report,
        description=describe(report.description),
        cycle_slices=breakdowns.cycle_slices(report),
        energy_slices=breakdowns.energy_slices(report),
        units=breakdowns.by_unit(report),
        calls=[call for call in calls if call.caller != OUTSIDE],
        max_rows=breakdowns.MAX_ROWS,
        waiting_headings=headings,
        flame=flame,
        smallest_share=SMALLEST_SHARE,
        hue_of=lambda name: crc32(ascii(name).encode()) % 8,
        # Jinja's context lasts until the collector runs, and must not keep the machine alive.
        diagram=diagram and {"remark": diagram.remark, "svgs": diagram.svgs()},
        code=Listings(report),
        **values,
    )
    return Page(html, tuple(report.program.inputs))
