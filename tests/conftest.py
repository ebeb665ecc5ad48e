import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("engine_checks")

# The tests already fill the cores, and BLAS threads that share one spin for long.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Tests keep their compiled code apart from the user's.
os.environ.setdefault("RVHD_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "test-cache"))


@pytest.fixture(scope="session")
def tool():
    """Find a system tool by name. Without it the test skips, or fails in CI."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"needs the system tool {name}")
        return path

    return find


@pytest.fixture(scope="module")
def unsampled():
    """For tests of the translator: by default, short runs are interpreted to count toggles."""
    from rvhd.costs.sampling import SAMPLINGS

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SAMPLINGS, "sampled", SAMPLINGS["counts"])
        yield
