"""Caches finished steps on disk, so that an interrupted or repeated run skips them."""

import json
import zlib
from collections.abc import Callable
from typing import Any

from rvhd import cache


def cached(key: object, step: Callable[..., object], *arguments: object) -> Any:
    """The step's result as JSON would give it back. `key` must hold all that it depends on."""

    def run() -> bytes:
        return zlib.compress(json.dumps(step(*arguments)).encode(), 1)

    return json.loads(zlib.decompress(cache.fetch(cache.key_for("step", key), run)))
