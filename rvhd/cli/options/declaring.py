"""Commands whose parameters declare their options, so that mypy checks every use of one.

A parameter has a type, and as its default an `option`, an `argument` or a `group` of options:

    def command(rows: int | None = option("--rows", help="..."), source: Source = group()) -> None:

Unless the option names a click type or a callback, the parameter's type decides how it is read: a
`bool` is a flag, a `Literal` is a choice, and a `tuple` may be repeated.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from inspect import get_annotations, signature
from types import UnionType
from typing import Any, Generic, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

import click

from rvhd.cli.outputs import check_names


class Group:
    """Options that travel together. A subclass declares them as its annotated attributes."""

    def __init__(self, **values: object) -> None:
        vars(self).update(values)


G = TypeVar("G", bound=Group)


class Given(NamedTuple):
    """An option's value, and how it was typed."""

    text: str
    value: Any


class Varied(Generic[G]):
    """A group whose options may be repeated, and take lists between commas."""

    def __init__(self, common: G, lists: Mapping[str, tuple[list[Given], ...]]) -> None:
        self._common = common
        #: Each option's values, in the order in which they were typed.
        self.given = {name: [one for each in lists[name] for one in each] for name in lists}
        self.has_list = any(len(each) > 1 for name in lists for each in lists[name])

    def one(self, values: Mapping[str, object]) -> G:
        """The group with these values. Its other varied options are None."""
        return type(self._common)(**{**vars(self._common), **values})


class _Listed(click.ParamType):  # type: ignore[type-arg]
    """Values of another type, between commas. A file may have a comma in its name."""

    def __init__(self, each: Any) -> None:
        self._each: click.ParamType[Any] = click.types.convert_type(each)
        self.name = self._each.name

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return self._each.get_metavar(param, ctx)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[Given]:
        items = [value] if os.path.exists(value) else map(str.strip, value.split(","))
        texts = [text for text in items if text] or [value]
        return [Given(text, self._each(text, param, ctx)) for text in texts]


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

    A parameter that is `Varied` takes several values of each option, but for those named in `once`.
    `replaced` declares an option anew for this command.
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
            short_help=(function.__doc__ or "").partition("\n")[0],  # or click cuts it short
            epilog="\n  rvhd ".join(["\b\nExamples:", *examples]),
        )

    return decorate


def choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


def _members(cls: type[Group]) -> list[_Field]:
    return [_Field(name, kind, getattr(cls, name)) for name, kind in get_annotations(cls).items()]


def _click_parameters(field: _Field, is_varied: bool = False) -> Iterator[click.Parameter]:
    name, annotation, declared = field
    if isinstance(declared, _Selection):
        varied = get_args(annotation)
        for member in _members(varied[0] if varied else annotation):
            if declared.has(member.name):
                own = member._replace(declared=declared.replaced.get(member.name, member.declared))
                yield from _click_parameters(own, bool(varied) and own.name not in declared.once)
        return
    settings = _implied_by(annotation) | declared.settings
    if is_varied:
        default = [settings["default"]] if "default" in settings else []
        settings |= {"multiple": True, "default": default, "type": _Listed(settings["type"])}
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


def _value(field: _Field, values: Mapping[str, Any]) -> object:
    name, annotation, declared = field
    if isinstance(declared, _Parameter):
        return values[name]
    if not (varied := get_args(annotation)):
        return _built(annotation, declared, values)
    names = [member.name for member in _members(varied[0]) if declared.has(member.name)]
    lists = {name: values[name] for name in names if name not in declared.once}
    return Varied(_built(varied[0], declared, {**values, **dict.fromkeys(lists)}), lists)


def _built(cls: type[Group], selection: _Selection, values: Mapping[str, Any]) -> Group:
    found = {
        member.name: _value(member, values) if selection.has(member.name) else _default(member)
        for member in _members(cls)
    }
    return cls(**found)


def _default(field: _Field) -> object:
    assert isinstance(field.declared, _Parameter), "a group within a group cannot be left out"
    if get_origin(field.annotation) is tuple:
        return ()
    return field.declared.settings.get("default", False if field.annotation is bool else None)
