"""A mistake in a declaration, and how it is shown at its author's line."""

from typing import NamedTuple

from rvhd.errors import RvhdError

_LONGEST_EXCERPT = 300


class Place(NamedTuple):
    """A line of Python and, if they are known, the UTF-8 offsets of the mistake in it."""

    file: str
    line: int
    columns: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def excerpt(self) -> list[str]:
        import linecache

        source = linecache.getline(self.file, self.line).rstrip()
        shown = "".join(c if c.isprintable() else " " for c in source)
        indent = len(shown) - len(shown.lstrip())
        if not shown.strip() or len(shown) > _LONGEST_EXCERPT:
            return []
        if self.columns is None:
            return [f"    {shown[indent:]}"]
        start, end = (len(source.encode()[:at].decode(errors="ignore")) for at in self.columns)
        return [f"    {shown[indent:]}", f"    {' ' * (start - indent)}^{'~' * (end - start - 1)}"]


class DeclarationError(RvhdError):
    """A mistake in the declaration of an instruction."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        self.message, self.place = message, place
        lines = [f"{place}: error: {message}", *place.excerpt()] if place else [message]
        super().__init__("\n".join(lines))
