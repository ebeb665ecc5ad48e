"""The options with which `rvhd train` saves its model, and goes on from a saved one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from rvhd.errors import RvhdError
from rvhd.files import replacing

if TYPE_CHECKING:
    from rvhd.learn import Model, Result

_Command = TypeVar("_Command", bound=Callable[..., object])
_FILE = click.Path(dir_okay=False, path_type=Path)
_SAVE, _RESUME, _MODEL = (f"{__name__}.{key}" for key in ("save", "resume", "model"))


def _keep_path(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    ctx.meta[_SAVE] = path


def _load(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    """The saved settings become the other options' defaults."""
    if path is None or ctx.resilient_parsing:
        return
    from rvhd.learn import Model

    model = Model.load(path)
    ctx.meta[_RESUME], ctx.meta[_MODEL] = path, model
    defaults = asdict(model.settings)
    del defaults["bit_error_rate"]
    if "hidden" in defaults:
        defaults["model"] = "mlp" if defaults["hidden"] else "softmax"
        if not defaults["hidden"]:
            del defaults["hidden"], defaults["activation"]
    ctx.default_map = {name: value for name, value in defaults.items() if value is not None}


def options(command: _Command) -> _Command:
    """They are not passed to the command, which asks the functions below."""
    save = click.option(
        "--save",
        type=_FILE,
        expose_value=False,
        callback=_keep_path,
        help="Write the model here, for `rvhd predict`, `rvhd export` and --resume.",
    )
    resume = click.option(
        "--resume",
        type=_FILE,
        expose_value=False,
        is_eager=True,
        callback=_load,
        help="Go on training this saved model, with its settings as the defaults.",
    )
    return save(resume(command))


def resumed() -> Model | None:
    return click.get_current_context().meta.get(_MODEL)


def saver(stack: ExitStack, inputs: Iterable[str | Path]) -> Callable[[Result], None]:
    """Opens the file now, so that a bad path costs no training run."""
    ctx = click.get_current_context()
    path = ctx.meta[_SAVE]
    others = [value.resolve() for value in ctx.params.values() if isinstance(value, Path)]
    if any(own and own.resolve() in others for own in (path, ctx.meta.get(_RESUME))):
        raise click.UsageError("a model needs a file that no other option names")
    stream = path and stack.enter_context(replacing(path, inputs))

    def save(result: Result) -> None:
        from rvhd.learn import Model

        if stream and result.matches_numpy is False:
            raise RvhdError(f"{path}: not saved, because the kernel's result differs from NumPy's")
        if stream:
            Model.of(result).write(stream)

    return save
