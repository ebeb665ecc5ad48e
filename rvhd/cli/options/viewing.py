"""The options that show a run: traces, diagrams, timelines, pages and dumps.

Nothing that draws is imported until an option asks for it.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from rvhd.cli.options import OUTPUT, choice, together

if TYPE_CHECKING:
    from rvhd.learn import Result
    from rvhd.simulator import Machine
    from rvhd.simulator.trace.following import Follower, Viewer
    from rvhd.views.dumps import Dump
    from rvhd.views.pipeline import PipelineDiagram
    from rvhd.views.recording import Recording
    from rvhd.views.timeline import Timeline

_NUMBER = r"\s*(\d[\d,_]{0,24})?\s*"
_TRACING = ("trace", "trace_file", "trace_format")
_NARROWING = ("window", "functions")


def _as_window(ctx: click.Context, param: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    from rvhd.simulator.trace.following import FOREVER

    match = re.fullmatch(rf"{_NUMBER}([:+]){_NUMBER}", text, re.ASCII)
    if not match:
        raise click.BadParameter("write START:END or START+LENGTH in cycles, such as 1000:1200")
    start, end = (int(re.sub("[,_]", "", n)) for n in (match[1] or "0", match[3] or str(FOREVER)))
    window = range(start, min(end + start * (match[2] == "+"), FOREVER))
    if not window:
        raise click.BadParameter(f"{text} holds no cycles; the end must come after the start")
    return window


#: For any command that runs a machine.
page_options = together(
    click.option("--html", type=OUTPUT, help="Write a report that a browser shows, offline."),
    click.option("--timeline", type=OUTPUT, help="Write calls against time, as JSON for Perfetto."),
    click.option(
        "--window",
        metavar="START:END",
        callback=_as_window,
        help="Limit the trace, diagram and timeline to these cycles. Also START+LENGTH.",
    ),
    click.option(
        "--function",
        "functions",
        multiple=True,
        metavar="NAME",
        help="Limit them to this function's calls; may be repeated. The rest runs at full speed.",
    ),
)
run_options = together(
    click.option("--trace", is_flag=True, help="Show every instruction on stderr."),
    click.option("--trace-file", type=OUTPUT, help="Write the trace to this file."),
    click.option("--trace-format", type=choice("text", "spike", "jsonl"), help="[default: text]"),
    click.option("--pipeline", is_flag=True, help="Draw a pipeline diagram on stderr."),
    page_options,
    click.option("--registers", is_flag=True, help="Show the registers when the run ends."),
    click.option(
        "--dump",
        "dumps",
        multiple=True,
        metavar="SYMBOL[:TYPE][:COUNT]",
        help="Show this memory when the run ends, such as result:int16:8; may be repeated.",
    ),
)


def needs_records(chosen: Mapping[str, Any]) -> bool:
    """Whether an option makes no sense unless the run is followed. A page can do without."""
    return any(chosen.get(name) for name in (*_TRACING, *_NARROWING, "pipeline", "timeline"))


class Views:
    """What the options ask to see of one machine. `files` is from `outputs.opened`."""

    def __init__(
        self, machine: Machine, chosen: Mapping[str, Any], files: Mapping[str, BinaryIO]
    ) -> None:
        self._machine, self._chosen, self._files = machine, chosen, files
        self._for_page: tuple[PipelineDiagram | None, Recording | None] = None, None
        self._diagram: PipelineDiagram | None = None
        self._timeline: Timeline | None = None
        self._dumps: list[Dump] = []
        if chosen.get("dumps"):
            from rvhd.views.dumps import Dump

            self._dumps = [Dump.parse(machine, wanted) for wanted in chosen["dumps"]]

    def follow(self, stack: ExitStack, is_training: bool = False) -> None:
        """Watch whatever the machine runs, until the stack closes."""
        if needs_records(self._chosen) or self._chosen["html"]:
            stack.enter_context(self._follower(is_training))

    def _follower(self, is_training: bool) -> Follower:
        from rvhd.simulator.trace.following import EVERY_CYCLE, Follower
        from rvhd.views.dumps import parse_place

        machine, chosen = self._machine, self._chosen
        window = chosen["window"] or EVERY_CYCLE
        functions = [parse_place(machine, name) for name in chosen["functions"]]
        if chosen.get("pipeline"):
            from rvhd.views.pipeline import PipelineDiagram

            self._diagram = PipelineDiagram(machine, window)
        if chosen["html"]:
            from rvhd.views.page import page_viewers

            diagram, recording = page_viewers(machine, window, functions)
            self._for_page = diagram, None if is_training else recording
        if chosen["timeline"]:
            from rvhd.views.timeline import Timeline

            self._timeline = Timeline(machine, window)
        viewers: list[Viewer | None] = [self._diagram, self._timeline, *self._for_page]
        if any(chosen.get(name) for name in _TRACING) or not any(viewers):
            from rvhd.simulator.trace.writer import TraceWriter

            stream = self._files.get("trace_file", sys.stderr.buffer)
            viewers.append(TraceWriter(machine, stream, chosen["trace_format"] or "text", window))
        return Follower(machine, *filter(None, viewers), functions=functions)

    def write_files(self, training: Result | None = None) -> None:
        if self._timeline:
            self._timeline.write(self._files["timeline"])
        if self._chosen["html"] and training:
            from rvhd.views.training_page import training_page

            page = training_page(training, self._machine, self._for_page[0])
            self._files["html"].write(bytes(page))
        elif self._chosen["html"]:
            from rvhd.views.page import run_page

            self._files["html"].write(bytes(run_page(self._machine, *self._for_page)))

    def to_json(self) -> dict[str, object]:
        results: dict[str, object] = {}
        if self._chosen["registers"]:
            from rvhd.views.dumps import register_values

            results["registers"] = register_values(self._machine)
        if self._dumps:
            values = (dump.values(self._machine) for dump in self._dumps)
            results["dumps"] = dict(zip(self._chosen["dumps"], values, strict=True))
        return results

    def show(self) -> None:
        parts = [self._timeline.remark if self._timeline else ""]
        if self._diagram:
            width = os.get_terminal_size(2).columns if sys.stderr.isatty() else 0
            parts.append(self._diagram.text(width or 120, colour=not os.environ.get("NO_COLOR")))
        if self._chosen.get("registers"):
            from rvhd.views.dumps import registers_text

            parts.append(registers_text(self._machine))
        parts.append("\n".join(dump.text(self._machine) for dump in self._dumps))
        for part in filter(None, parts):
            click.echo("\n" + part, err=True)


class TrainingViews:
    """As `Views`, for a machine that training has yet to make."""

    def __init__(
        self, chosen: Mapping[str, Any], files: Mapping[str, BinaryIO], stack: ExitStack
    ) -> None:
        self._is_wanted = "html" in files or "timeline" in files
        if needs_records(chosen) and not self._is_wanted:
            raise click.UsageError("--window and --function need --html or --timeline")
        self._chosen, self._files, self._stack = chosen, files, stack
        self._views: Views | None = None

    def follow(self, machine: Machine) -> None:
        if self._is_wanted:
            self._views = Views(machine, self._chosen, self._files)
            self._views.follow(self._stack, is_training=True)

    def write_files(self, result: Result) -> None:
        if self._views:
            self._views.write_files(result)
            self._views.show()
