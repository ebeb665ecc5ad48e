"""scikit-learn's own OpenML loader runs here, on a stand-in for the service."""

import hashlib
import io
import json
import re
from urllib.error import HTTPError, URLError

import numpy as np
import pytest
from sklearn.datasets import _openml, load_digits

from rvhd.errors import RvhdError
from rvhd.learn import DataOptions, load_dataset
from rvhd.learn.data.public import LISTINGS, Listing, fetch


class Reply(io.BytesIO):
    def info(self):
        return {}


def pages(number, rows):
    """A data set whose first feature is the row's number, with a colour and a label."""
    lines = (f"{i},{('red', 'tan', 'sky')[i % 3]},'{i % 2 + 1}'\n" for i in range(rows))
    arff = (
        "@relation r\n@attribute n numeric\n@attribute colour {red,tan,sky}\n"
        f"@attribute class {{'1','2'}}\n@data\n{''.join(lines)}"
    ).encode()
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {
            "index": str(i),
            "name": name,
            "data_type": kind,
            "is_target": str(i == 2).lower(),
            **flags,
        }
        for i, (name, kind) in enumerate(
            [("n", "numeric"), *zip(("colour", "class"), ["nominal"] * 2, strict=True)]
        )
    ]
    description = {
        "name": "stand-in",
        "version": "1",
        "status": "active",
        "format": "ARFF",
        "description": "",
        "url": f"https://openml.invalid/download/{number}.arff",
        "md5_checksum": hashlib.md5(arff).hexdigest(),
    }
    quality = {"name": "NumberOfInstances", "value": str(rows)}
    replies = {
        f"data/{number}": {"data_set_description": description},
        f"data/features/{number}": {"data_features": {"feature": features}},
        f"data/qualities/{number}": {"data_qualities": {"quality": [quality]}},
    }
    return {path: json.dumps(r).encode() for path, r in replies.items()} | {f"{number}.arff": arff}


@pytest.fixture
def service(tmp_path, monkeypatch):
    """The pages that exist. With none, the network is down."""
    served = {}

    def urlopen(request, *more):
        if not served:
            raise URLError("no route to host")
        path = re.sub(".*/(json|download)/", "", request.full_url)
        if path not in served:
            raise HTTPError(request.full_url, 412, "unknown", {}, io.BytesIO())
        return Reply(served[path])

    monkeypatch.setattr(_openml, "urlopen", urlopen)
    monkeypatch.setattr(_openml.time, "sleep", lambda seconds: None)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return served


@pytest.mark.parametrize(
    ("name", "number", "training", "testing"),
    [("ISOLET", 300, 6238, 1559), ("ucihar", 1478, 7352, 2947), ("letter", 6, 16000, 4000)],
)
def test_a_name_gives_the_usual_split(service, name, number, training, testing):
    service.update(pages(number, training + testing))
    data = load_dataset(name)
    assert data.x_train[:, 0].tolist() == list(range(training))
    assert len(data.x_test) == testing
    assert data.classes.tolist() == ["1", "2"]


def test_a_split_that_is_not_the_official_one_says_so(service, monkeypatch):
    service.update(pages(300, 30) | pages(6, 16_010))
    assert "not the official split" in load_dataset("letter").notes[0]
    monkeypatch.setitem(LISTINGS, "isolet", Listing(300, 21, (4, 5)))
    assert load_dataset("isolet").notes == ()
    monkeypatch.setitem(LISTINGS, "isolet", Listing(300, 21, (3, 6)))
    assert "not the official split" in load_dataset("isolet").notes[0]


def test_any_data_set_by_number_and_then_from_the_cache(service):
    service.update(pages(77, 30))
    online = load_dataset("openml:77", DataOptions(test_share=0.4))
    service.clear()
    offline = load_dataset("openml:77", DataOptions(test_share=0.4))
    np.testing.assert_equal(offline.x_test, online.x_test)
    assert np.bincount(online.y_test).tolist() == [6, 6]
    np.testing.assert_equal(online.x_test[:, 1:], np.eye(3)[online.x_test[:, 0].astype(int) % 3])


def test_failures_are_named(service):
    with pytest.raises(RvhdError, match="mnist: cannot download it from OpenML: no route to host"):
        load_dataset("mnist")
    service.update(pages(77, 30))
    with pytest.raises(RvhdError, match=r"openml:5: .* not found"):
        load_dataset("openml:5")
    with pytest.raises(RvhdError, match="isolt: is neither a file nor one of digits, isolet"):
        load_dataset("isolt")


def test_a_file_comes_before_a_name(service, tmp_path):
    (tmp_path / "letter").write_text("1.5,a\n2.5,b\n" * 5)
    assert load_dataset("letter").classes.tolist() == ["a", "b"]


def test_too_many_values_are_refused(service, monkeypatch):
    monkeypatch.setattr("rvhd.learn.data.public.MAX_VALUES", 59)
    service.update(pages(77, 30))
    with pytest.raises(RvhdError, match="openml:77: has 60 values; the limit is 59"):
        load_dataset("openml:77")


def test_digits_are_those_of_scikit_learn():
    ours, theirs = fetch("digits")[:2], load_digits(return_X_y=True)
    for own, their in zip(ours, theirs, strict=True):
        assert own.dtype == their.dtype and np.array_equal(own, their)
