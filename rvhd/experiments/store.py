"""Finished runs on disk: one JSON file each, named by its key and written whole or not at all."""

import hashlib
import json
from pathlib import Path
from typing import Any

from rvhd.errors import RvhdError
from rvhd.files import replacing

FORMAT = 1


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def prepare(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RvhdError(f"{self._folder}: cannot make this folder: {error.strerror}") from error

    def load(self, key: str) -> Any:
        """The stored outcome, or None if it is missing or damaged and so must be run again."""
        try:
            record = json.loads((self._folder / f"{key}.json").read_bytes())
            return record["outcome"] if record == _record(key, record["outcome"]) else None
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

    def save(self, key: str, outcome: object) -> None:
        with replacing(self._folder / f"{key}.json") as stream:
            stream.write(json.dumps(_record(key, outcome)).encode())


def _record(key: str, outcome: object) -> dict[str, object]:
    """The checksum finds damage that leaves valid JSON, such as a changed count."""
    checksum = hashlib.sha256(json.dumps(outcome).encode()).hexdigest()
    return {"format": FORMAT, "key": key, "checksum": checksum, "outcome": outcome}
