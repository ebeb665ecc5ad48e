from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.isa import load_isa


@pytest.fixture(scope="session")
def zoo_file():
    return Path(__file__).with_name("zoo.py")


@pytest.fixture(scope="session")
def zoo(zoo_file):
    return load_isa(zoo_file)


@pytest.fixture
def rvhd(tmp_path, monkeypatch):
    """Run a command in an empty folder. It must give this status, and no traceback."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
