import pytest

pytest.register_assert_rewrite("assembler.helpers")


@pytest.fixture(scope="session")
def binutils(tool, tmp_path_factory):
    """With C on from the start."""
    from assembler.helpers import Binutils

    return Binutils(tool, tmp_path_factory.mktemp("binutils"), "rv32imc")
