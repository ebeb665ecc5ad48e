import threading

import pytest


@pytest.fixture(scope="session")
def settle():
    """Wait until the background compiler has nothing in hand."""

    def wait():
        for thread in threading.enumerate():
            if thread.name == "rvhd-compiler":
                thread.join()

    return wait
