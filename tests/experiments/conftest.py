import csv

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.learn import Dataset


def blobs(seed):
    """Four classes that overlap, so that settings change the accuracy."""
    random = np.random.default_rng(seed)
    y = np.arange(160) % 4
    return random.normal(size=(4, 8))[y] + random.normal(size=(160, 8)), y


@pytest.fixture(scope="session")
def data():
    return Dataset.split(*blobs(0), share=0.5)


@pytest.fixture
def save_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name="data.npz", seed=0):
        x, y = blobs(seed)
        np.savez(name, x=x, y=y)

    save()
    return save


@pytest.fixture
def rvhd(save_data):
    """Runs a command in a folder that has data.npz."""
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.fixture
def read_csv():
    def read(path):
        with open(path, newline="", encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    return read
