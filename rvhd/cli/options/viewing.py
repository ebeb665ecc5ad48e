"""The options that show a run: traces, diagrams, timelines, pages and dumps.

Nothing that draws is imported until an option asks for it.
"""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import click

from rvhd.cli.options import Group, group, option
from rvhd.cli.outputs import Output
from rvhd.suffixes import output_format

if TYPE_CHECKING:
    from rvhd.learn import Result
    from rvhd.simulator import Machine, Report
    from rvhd.simulator.trace import Follower, Viewer
    from rvhd.views.dumps import Dump
    from rvhd.views.pipeline import PipelineDiagram
    from rvhd.views.timeline import Timeline

_NUMBER = r"\s*(\d[\d,_]{0,24})?\s*"


def _as_window(text: str) -> range:
    from rvhd.simulator.trace import FOREVER

    match = re.fullmatch(rf"{_NUMBER}([:+]){_NUMBER}", text, re.ASCII)
    if not match:
        advice = "write START:END or START+LENGTH in cycles, such as 1000:1200"
        if click.get_current_context().info_name == "train":
            advice += "; to cut a log into windows, give --window-length"
        raise click.BadParameter(advice)
    start, end = (int(re.sub("[,_]", "", n)) for n in (match[1] or "0", match[3] or str(FOREVER)))
    window = range(start, min(start + end if match[2] == "+" else end, FOREVER))
    if not window:
        raise click.BadParameter(f"{text} holds no cycles; the end must come after the start")
    return window


class Viewing(Group):
    trace: bool = option("--trace", help="Show every instruction on stderr.")
    trace_file: Path | None = option(
        "--trace-file", type=Output("text", "jsonl"), help="Write the trace to this file."
    )
    trace_format: Literal["text", "spike", "jsonl"] | None = option(
        "--trace-format",
        help="The trace's format.  [default: text, or jsonl for a file of that suffix]",
    )
    pipeline: bool = option("--pipeline", help="Draw a pipeline diagram on stderr.")
    html: Path | None = option(
        "--html", type=Output("html"), help="Write a report that a browser shows, offline."
    )
    timeline: Path | None = option(
        "--timeline", type=Output("json"), help="Write calls against time, as JSON for Perfetto."
    )
    window: range | None = option(
        "--window",
        type=_as_window,
        metavar="START:END",
        help="Limit the trace, diagram and timeline to these cycles. Also START+LENGTH.",
    )
    functions: tuple[str, ...] = option(
        "--function",
        metavar="NAME",
        help="Limit the trace, diagram and timeline to this function's calls; may be repeated.",
    )
    registers: bool = option("--registers", help="Show the registers when the run ends.")
    dumps: tuple[str, ...] = option(
        "--dump",
        metavar="SYMBOL[:TYPE][:COUNT]",
        help="Show this memory when the run ends, such as result:int16:8; may be repeated.",
    )

    def chosen_trace_format(self) -> Literal["text", "spike", "jsonl"]:
        formats = {None: ("text", "jsonl"), "jsonl": ("jsonl",)}.get(self.trace_format, ("text",))
        if output_format(self.trace_file or "", *formats) == "jsonl":
            return "jsonl"
        return self.trace_format or "text"

    @property
    def is_tracing(self) -> bool:
        return any((self.trace, self.trace_file, self.trace_format))

    @property
    def needs_records(self) -> bool:
        """Whether an option makes no sense unless the run is followed. A page can do without."""
        return any((self.is_tracing, self.window, self.functions, self.pipeline, self.timeline))


PAGES: Viewing = group(only=["html", "timeline", "window", "functions"])


class Views:
    """What the options ask to see of one machine. `files` is from `outputs.opened`."""

    def __init__(self, viewing: Viewing, files: Mapping[Path, BinaryIO], stack: ExitStack) -> None:
        self._viewing, self._files, self._stack = viewing, files, stack
        self._page_diagram: PipelineDiagram | None = None
        self._diagram: PipelineDiagram | None = None
        self._timeline: Timeline | None = None
        self._dumps: list[Dump] = []

    def attach(self, machine: "Machine") -> None:
        """Before the machine has run anything."""
        self._machine, viewing = machine, self._viewing
        if viewing.html:
            machine.profile_calls()
        if viewing.dumps:
            from rvhd.views import dumps

            self._dumps = [dumps.Dump.parse(machine, wanted) for wanted in viewing.dumps]

    def follow(self) -> None:
        """Watch whatever the machine runs, until the stack closes."""
        if self._viewing.needs_records or self._viewing.html:
            self._stack.enter_context(self._follower())

    def watch(self, machine: "Machine") -> None:
        """Attach, and follow from the start."""
        self.attach(machine)
        self.follow()

    def _follower(self) -> "Follower":
        from rvhd.simulator.trace import EVERY_CYCLE, Follower
        from rvhd.views.dumps import parse_place

        machine, viewing = self._machine, self._viewing
        window = viewing.window or EVERY_CYCLE
        functions = [parse_place(machine, name) for name in viewing.functions]
        if viewing.pipeline:
            from rvhd.views.pipeline import PipelineDiagram

            self._diagram = PipelineDiagram(machine, window)
        if viewing.html:
            from rvhd.views.pipeline import PAGE_INSTRUCTIONS, PipelineDiagram

            self._page_diagram = PipelineDiagram(machine, window, PAGE_INSTRUCTIONS)
        if viewing.timeline:
            from rvhd.views.timeline import Timeline

            self._timeline = Timeline(machine, window)
        viewers: list[Viewer | None] = [self._diagram, self._timeline, self._page_diagram]
        if viewing.is_tracing or not any(viewers):
            from rvhd.simulator.trace import TraceWriter

            stream = self._files[viewing.trace_file] if viewing.trace_file else sys.stderr.buffer
            viewers.append(TraceWriter(machine, stream, viewing.chosen_trace_format(), window))
        return Follower(machine, *filter(None, viewers), functions=functions)

    def write_files(self, training: "Result | None" = None, report: "Report | None" = None) -> None:
        if self._timeline and self._viewing.timeline:
            self._timeline.write(self._files[self._viewing.timeline])
        if not self._viewing.html:
            return
        if training:
            from rvhd.views.training_page import training_page

            page = training_page(training, self._machine, self._page_diagram)
        else:
            from rvhd.views.page import run_page

            page = run_page(self._machine, self._page_diagram, report)
        self._files[self._viewing.html].write(bytes(page))

    def to_json(self) -> dict[str, object]:
        results: dict[str, object] = {}
        if self._viewing.registers:
            from rvhd.views.dumps import register_values

            results["registers"] = register_values(self._machine)
        if self._dumps:
            values = (dump.values(self._machine) for dump in self._dumps)
            results["dumps"] = dict(zip(self._viewing.dumps, values, strict=True))
        return results

    def show(self) -> None:
        parts = [self._timeline.remark if self._timeline else ""]
        if self._diagram:
            width = os.get_terminal_size(2).columns if sys.stderr.isatty() else 0
            parts.append(self._diagram.text(width or 120, colour=not os.environ.get("NO_COLOR")))
        if self._viewing.registers:
            from rvhd.views.dumps import registers_text

            parts.append(registers_text(self._machine))
        parts.append("\n".join(dump.text(self._machine) for dump in self._dumps))
        for part in filter(None, parts):
            click.echo("\n" + part, err=True)
