"""Public data sets by name: scikit-learn's own digits, and the rest from OpenML.

scikit-learn keeps what it downloads, in ~/scikit_learn_data or $SCIKIT_LEARN_DATA.
"""

import math
import re
import warnings
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array
from rvhd.learn.data.tables.numbers import MAX_VALUES


class Listing(NamedTuple):
    openml_id: int
    #: The first so many rows train, as in the official split. None: there is none.
    training_rows: int | None = None
    #: The size of each class in the official test set, from the smallest. None: OpenML's copy is
    #: known to be shuffled.
    test_classes: tuple[int, ...] | None = None


class Download(NamedTuple):
    x: Array
    y: Array
    training_rows: int | None = None
    notes: tuple[str, ...] = ()


LISTINGS = {
    "isolet": Listing(300, 6238, (59,) + (60,) * 25),
    "mnist": Listing(554, 60_000, (892, 958, 974, 980, 982, 1009, 1010, 1028, 1032, 1135)),
    "har": Listing(1478, 7352, (420, 471, 491, 496, 532, 537)),
    "letter": Listing(6, 16_000),
}
NAMES = ("digits", *LISTINGS)
_ALIASES = {"mnist_784": "mnist", "ucihar": "har", "uci-har": "har", "uci_har": "har"}


def public_name(source: str) -> str | None:
    name = _ALIASES.get(source.lower(), source.lower())
    return name if name in NAMES or re.fullmatch(r"openml:[\w.()+-]+", name, re.ASCII) else None


def fetch(name: str) -> Download:
    if name == "digits":
        return _digits()
    from http.client import HTTPException

    from sklearn.datasets import fetch_openml

    key, cut, official = LISTINGS.get(name) or (name.removeprefix("openml:"), None, None)
    which = {"data_id": int(key)} if str(key).isdecimal() else {"name": key}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A network error")
            found = fetch_openml(**which, as_frame=False, parser="liac-arff")
    except (OSError, HTTPException) as error:
        raise RvhdError(
            f"{name}: cannot download it from OpenML: {getattr(error, 'reason', error)}; "
            "with no network, give a CSV or .npz file"
        ) from error
    except (ValueError, KeyError, EOFError) as error:
        raise RvhdError(f"{name}: scikit-learn cannot load it from OpenML: {error}") from error
    if found.target is None:
        raise RvhdError(f"{name}: OpenML names no column as its label")
    if (size := math.prod(found.data.shape)) > MAX_VALUES:  # a sparse set may be of any size
        raise RvhdError(f"{name}: has {size:,} values; the limit is {MAX_VALUES:,}")
    x = found.data.toarray() if hasattr(found.data, "toarray") else found.data
    x = _one_hot(x, found.feature_names, found.categories or {})
    if cut is None or tuple(sorted(Counter(found.target[cut:]).values())) == official:
        return Download(x, found.target, cut)
    note = f"{name}: OpenML has the rows in another order, so this is not the official split"
    return Download(x, found.target, cut, (note,))


def _digits() -> Download:
    """From scikit-learn's own file, since importing it takes longer than training on them."""
    sklearn = find_spec("sklearn")
    assert sklearn and sklearn.origin
    table = np.loadtxt(Path(sklearn.origin).parent / "datasets/data/digits.csv.gz", delimiter=",")
    return Download(table[:, :-1], table[:, -1].astype(int))


def _one_hot(x: Array, names: list[str], categories: dict[str, list[str]]) -> Array:
    """The loader numbers a column's categories, which would give them an order."""
    if not any(len(categories.get(name, ())) > 2 for name in names):
        return x
    counts = [len(categories.get(name, ())) for name in names]
    columns = zip(x.T, counts, strict=True)
    return np.column_stack([np.equal.outer(c, range(n)) if n > 2 else c for c, n in columns])
