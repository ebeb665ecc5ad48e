import pytest

pytest.register_assert_rewrite("assembler.helpers")


@pytest.fixture(scope="session")
def binutils(tool, tmp_path_factory):
    from assembler.helpers import Binutils

    return Binutils(tool, tmp_path_factory.mktemp("binutils"))
