import os
from pathlib import Path

import pytest

OSU018 = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")


@pytest.fixture(scope="session")
def osu018(tool):
    """Debian's small cell library, and a Yosys to go with it."""
    tool("yosys")
    if not OSU018.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs qflow-tech-osu018")
    return OSU018
