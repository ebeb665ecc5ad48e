"""Commands whose parameters declare their options, so that mypy checks every use of one.

A parameter has a type, and as its default an `option`, an `argument` or a `group` of options:

    def command(rows: int | None = option("--rows", help="..."), source: Source = group()) -> None:

Unless the option names a click type or a callback, the parameter's type decides how it is read: a
`bool` is a flag, a `Literal` is a choice, and a `tuple` may be repeated.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from inspect import get_annotations, signature
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import click

from rvhd.cli.outputs import check_names


class Group:
    """Options that travel together. A subclass declares them as its annotated attributes."""

    def __init__(self, **values: object) -> None:
        vars(self).update(values)


class _Parameter(NamedTuple):
    #: An argument has none.
    flags: tuple[str, ...]
    settings: dict[str, Any]


class _Selection(NamedTuple):
    only: Collection[str]
    without: Collection[str]
    once: Collection[str]
    replaced: dict[str, _Parameter]

    def has(self, name: str) -> bool:
        return name in self.only if self.only else name not in self.without


class _Field(NamedTuple):
    name: str
    annotation: Any
    declared: _Parameter | _Selection


def option(flag: str, *aliases: str, **settings: Any) -> Any:
    """As `click.option`. The help shows the default, unless `show_default` is false."""
    return _Parameter((flag, *aliases), {"show_default": "default" in settings, **settings})


def argument(**settings: Any) -> Any:
    return _Parameter((), settings)


def group(
    only: Collection[str] = (),
    without: Collection[str] = (),
    once: Collection[str] = (),
    **replaced: Any,
) -> Any:
    """The options of a `Group`. Those that the command leaves out have their defaults.

    A parameter that is a pair of groups takes each option once for both or once for each, but for
    those named in `once`. `replaced` declares an option anew for this command.
    """
    return _Selection(only, without, once, replaced)


def command(
    *examples: str, cls: type[click.Command] = click.Command
) -> Callable[[Callable[..., None]], click.Command]:
    def decorate(function: Callable[..., None]) -> click.Command:
        fields = [
            _Field(p.name, p.annotation, p.default) for p in signature(function).parameters.values()
        ]

        def call(**values: object) -> None:
            check_names()
            function(**{field.name: _value(field, values) for field in fields})

        return cls(
            function.__module__.rpartition(".")[2],
            callback=call,
            params=[param for field in fields for param in _click_parameters(field)],
            help=function.__doc__,
            epilog="\n  rvhd ".join(["\b\nExamples:", *examples]),
        )

    return decorate


def choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


def _members(cls: type[Group]) -> list[_Field]:
    return [_Field(name, kind, getattr(cls, name)) for name, kind in get_annotations(cls).items()]


def _click_parameters(field: _Field, is_paired: bool = False) -> Iterator[click.Parameter]:
    name, annotation, declared = field
    if isinstance(declared, _Selection):
        sides = get_args(annotation)
        for member in _members(sides[0] if sides else annotation):
            if declared.has(member.name):
                own = member._replace(declared=declared.replaced.get(member.name, member.declared))
                yield from _click_parameters(own, bool(sides) and own.name not in declared.once)
        return
    settings = _implied_by(annotation) | declared.settings
    if is_paired:
        default = [settings["default"]] if "default" in settings else []
        settings |= {"multiple": True, "default": default, "callback": _at_most_twice}
    if declared.flags:
        yield click.Option([*declared.flags, name], **settings)
    else:
        count = -1 if settings.pop("multiple", False) else 1
        yield click.Argument([name], nargs=count, **settings)


def _implied_by(annotation: Any) -> dict[str, Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _implied_by(parts[0])
    if origin is tuple:
        return _implied_by(parts[0]) | {"multiple": True}
    if origin is Literal:
        return {"type": choice(*parts)}
    if annotation is bool:
        return {"is_flag": True}
    return {"type": annotation} if annotation in (int, float, str) else {}


def _at_most_twice(ctx: click.Context, param: click.Parameter, given: tuple[object, ...]) -> object:
    if len(given) > 2:
        raise click.BadParameter("give it once, or once for A and once for B")
    return given


def _value(field: _Field, values: Mapping[str, Any]) -> object:
    name, annotation, declared = field
    if isinstance(declared, _Parameter):
        return values[name]
    if sides := get_args(annotation):
        return tuple(_built(sides[0], declared, values, side) for side in (0, -1))
    return _built(annotation, declared, values)


def _built(
    cls: type[Group], selection: _Selection, values: Mapping[str, Any], side: int | None = None
) -> Group:
    """`side` picks the first or the last value of each option that may be given twice."""
    found: dict[str, object] = {}
    for member in _members(cls):
        name = member.name
        if not selection.has(name):
            found[name] = _default(member)
        elif side is None or name in selection.once:
            found[name] = _value(member, values)
        else:
            found[name] = values[name][side] if values[name] else None
    return cls(**found)


def _default(field: _Field) -> object:
    assert isinstance(field.declared, _Parameter), "a group within a group cannot be left out"
    if get_origin(field.annotation) is tuple:
        return ()
    return field.declared.settings.get("default", False if field.annotation is bool else None)
