"""`--ext` reaches every command, and a saved model runs on a kernel that uses it."""

from pathlib import Path

import pytest

from rvhd.cli import COMMANDS

ROOT = Path(__file__).parents[2]
MODELS = ROOT / "tests" / "learn" / "models"
PROBE = MODELS / "probe.csv"
EXTENSION = "--ext", ROOT / "examples" / "random"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_extensions(rvhd, command):
    assert "--ext FILE.py|NAME" in rvhd(command, "--help").stdout


def test_a_saved_model_runs_on_a_kernel_of_your_own(rvhd):
    source = (ROOT / "kernels" / "onlinehd.s").read_text()
    source = source.replace("function hd_predict\n", "function hd_predict\nrand zero\n")
    kernel = Path("mon noyau é.s")
    kernel.write_text(source)
    given = MODELS / "hadamard-8.rvhd", PROBE, "--kernel", kernel, *EXTENSION

    predicted = rvhd("predict", *given, "--json", "costs.json").stdout
    assert predicted == rvhd("predict", *given[:2]).stdout
    assert '"rand"' in Path("costs.json").read_text()

    rvhd("export", *given, "-o", "own.elf")
    rvhd("export", *given[:2], "-o", "usual.elf")
    printed = rvhd("run", "own.elf", *EXTENSION, "--json", "run.json").stdout
    assert printed and printed == rvhd("run", "usual.elf").stdout
    assert '"rand"' in Path("run.json").read_text()

    for command in ("predict", "export"):
        rvhd(command, *given, "-o", kernel, status=1)
        assert kernel.read_text() == source


def test_a_network_is_not_exported_without_the_kernel_that_was_asked_for(rvhd):
    refused = rvhd("export", MODELS / "mlp.rvhd", "--kernel", "mine.s", status=1)
    assert "only an OnlineHD model" in refused.stderr
