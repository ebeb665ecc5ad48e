"""Progress bars on stderr. They show only on a terminal, and are gone when the work is done."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from rvhd.text import counted

_Show = Callable[[str, int, int], None]


@contextmanager
def step_bars(announce: bool = True) -> Iterator[_Show]:
    """To be told how much of how much of a task is done. `announce` names each task in a log."""
    if not sys.stderr.isatty():
        started = set[str]()

        def log(task: str, done: int, total: int) -> None:
            if announce and total and task not in started:
                started.add(task)
                click.echo(f"{task}: {counted(total, 'step')}", err=True)

        yield log
        return

    from rich.console import Console
    from rich.progress import Progress, TaskID

    tasks = dict[str, TaskID]()

    def show(task: str, done: int, total: int) -> None:
        if total:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

    with Progress(console=Console(stderr=True), transient=True) as bars:
        yield show


@contextmanager
def sample_bars() -> Iterator[Callable[[str, int], Callable[[int], None]]]:
    """The same bars, in the form that `rvhd.learn` takes."""

    def start(task: str, total: int) -> Callable[[int], None]:
        done = 0

        def advance(more: int) -> None:
            nonlocal done
            done += more
            show(task, done, total)

        advance(0)
        return advance

    with step_bars(announce=False) as show:
        yield start
