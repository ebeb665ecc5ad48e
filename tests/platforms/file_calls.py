"""Prints the result of each of a guest's file calls, which must be the same on every host."""

import os
from io import BytesIO
from itertools import product
from tempfile import TemporaryDirectory

from rvhd.simulator.host.console import Console
from rvhd.simulator.host.files import OPEN_MODES, Files
from rvhd.simulator.host.guest import CallError

TEXT = b"one\r\ntwo\n\x1athree"
NAMES = [b"file", b"open", b"empty", b"full", b"full/file", b"new", b"file/x", b"new/x", b"n" * 256]


def attempt(method, *arguments):
    try:
        return method(*arguments)
    except CallError as error:
        return f"errno {error.number}"


def show(method, *arguments):
    with TemporaryDirectory(dir=".") as folder:
        files = Files(Console(BytesIO(), BytesIO(), BytesIO()), folder)
        for name in (b"empty", b"full"):
            files.make_folder(name)
        for name in (b"file", b"full/file", b"open"):
            held = files.open(name, OPEN_MODES["w+"])
            files.write(held, TEXT + name)
            if name != b"open":
                files.close(held)
        results = [result := attempt(getattr(files, method), *arguments)]
        if method == "open" and isinstance(result, int):
            results += [attempt(files.read, result, 12), attempt(files.write, result, b"\n")]
            results += [files.seek(result, 0, os.SEEK_CUR), attempt(files.truncate, result, 40)]
            files.close(result)
        results += [attempt(files.status_of, name) for name in NAMES[:6]]
        files.seek(held, 0, os.SEEK_SET)
        results.append(files.read(held, 99))
        files.close(held)
        print(method, [a for a in arguments if isinstance(a, bytes)], results)


for name in NAMES:
    for flags in (*OPEN_MODES.values(), OPEN_MODES["w"] | os.O_EXCL):
        show("open", name, flags)
    for method in ("status_of", "remove", "make_folder", "remove_folder"):
        show(method, name)
for old, new in product(NAMES[:7], repeat=2):
    show("rename", old, new)
