from io import BytesIO, RawIOBase, StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvhd.simulator import GuestFault
from rvhd.simulator.host.console import Console


class Stream(RawIOBase):
    """Notes every read and write in one shared log, and gives its input in the given pieces."""

    def __init__(self, name, log, pieces=(), is_terminal=False):
        self.name, self.log, self.pieces, self.is_terminal = name, log, iter(pieces), is_terminal

    def read(self, size):
        self.log.append(self.name)
        return next(self.pieces, b"")

    def write(self, data):
        self.log.append((self.name, data))

    def isatty(self):
        return self.is_terminal


def console(log, pieces=(), is_terminal=False):
    return Console(
        Stream("in", log, pieces), Stream("out", log, (), is_terminal), Stream("err", log)
    )


def test_output_is_gathered_but_keeps_its_order():
    streams = console(log := [], [b"xy"])
    for letter in b"abc":
        streams.write(bytes([letter]))
    streams.write_error(b"!")
    streams.write(b"prompt")
    streams.read(1)
    streams.write(b"echo")
    streams.read(1)
    assert log == [("out", b"a"), ("out", b"bc"), ("err", b"!"), ("out", b"prompt"), "in"]


def test_a_terminal_gets_everything_at_once():
    streams = console(log := [], is_terminal=True)
    for text in (b"a", b"b", b"c"):
        streams.write(text)
        assert log[-1] == ("out", text)


def test_a_typed_line_is_enough():
    streams = console(log := [], [b"12 \r\n", b"name\n"])
    assert (streams.read_word(), log) == (b"12", ["in"])
    assert (streams.read_line(), log) == (b"name\n", ["in", "in"])


@given(st.lists(st.text("12 \r\n\t", min_size=1).map(str.encode), max_size=6))
def test_how_input_arrives_does_not_matter(pieces):
    whole = b"".join(pieces)
    assert list(iter(console([], pieces).read_word, b"")) == whole.split()
    assert list(iter(console([], pieces).read_line, b"")) == BytesIO(whole).readlines()


def test_an_endless_line_is_refused():
    with pytest.raises(GuestFault, match="longer than 16 MiB"):
        console([], iter(lambda: b"x" * 65536, None)).read_line()


def test_standard_streams_that_take_only_text(monkeypatch):
    monkeypatch.setattr("sys.stdin", StringIO("é\n"))
    monkeypatch.setattr("sys.stdout", output := StringIO())
    streams = Console(None, None, None)
    while byte := streams.read(1):
        streams.write(byte)
        streams.flush()
    assert output.getvalue() == "é\n"


def test_closed_standard_streams(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdin", None)
        patch.setattr("sys.stdout", None)
        streams = Console(None, None, None)
        streams.write(b"lost")
        streams.write_error(b"kept")
        assert streams.read(1) == b""
    assert capsys.readouterr() == ("", "kept")
