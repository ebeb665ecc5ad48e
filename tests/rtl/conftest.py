import pytest


@pytest.fixture(scope="session")
def verilator(tool):
    tool("g++")
    return tool("verilator")


@pytest.fixture(params=["verilator", "amaranth"])
def backend(request):
    if request.param == "verilator":
        request.getfixturevalue("verilator")
    return request.param
