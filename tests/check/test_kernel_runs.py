"""The kernels as the commands run them, with every machine checking."""

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd import Machine
from rvhd.cli import main

TRAIN = "train data.npz --epochs 2"


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "kernels",
        *(f"{TRAIN} --dim 512 --bits {bits} --baseline" for bits in (1, 2, 4, 16)),
        f"{TRAIN} --method mlp --hidden 7 --baseline",
    ],
)
def test_nothing_is_found(command, tmp_path, monkeypatch):
    machines = []

    def checking(program, **options):
        machines.append(Machine(program, check=True, **options))
        return machines[-1]

    monkeypatch.setattr("rvhd.learn.guest.Machine", checking)
    monkeypatch.chdir(tmp_path)
    labels = np.arange(40) % 5
    np.savez("data.npz", X=np.random.default_rng(0).normal(labels, size=(13, 40)).T, y=labels)
    result = CliRunner().invoke(main, [*command.split(), "--energy", "counts"])
    assert result.exit_code == 0
    assert machines
    assert [finding for machine in machines for finding in machine.findings] == []
