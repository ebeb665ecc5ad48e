"""Remembers finished steps on disk, so that an interrupted or repeated run skips them."""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rvhd.errors import RvhdError
from rvhd.files import cache_folder, replacing

FORMAT = 1


def remembered(key: object, step: Callable[..., object], *arguments: object) -> Any:
    """The step's result as JSON would give it back. `key` must hold all that it depends on."""
    folder = cache_folder("gates")
    path = folder and folder / hashlib.sha256(repr((FORMAT, key)).encode()).hexdigest()[:40]
    if path:
        with suppress(OSError, zlib.error):  # the checksum finds a damaged entry
            return json.loads(zlib.decompress(path.read_bytes()))
    text = json.dumps(step(*arguments))
    if path:
        with suppress(RvhdError), replacing(path) as stream:
            stream.write(zlib.compress(text.encode(), 1))
    return json.loads(text)
