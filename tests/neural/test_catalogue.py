import json

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.learn import Hardware, catalogue

EXAMPLES = {
    "linear": "scores 14 14 15\nclass 2\n",
    "fully_connected": "outputs 1.75 0.00 2.50 7.94\n",
    "softmax": "softmax 0.13 0.87 0.00\n  loss of the first class 2.04\n",
    "activations": "sigmoid 0.01 0.12 0.27 0.50 0.73 0.88 0.99\ntanh -1.00 -0.96 -0.76 0.00 0.76",
    "pooling": "max 4.00 9.00 -1.00 8.00\naverage 2.50 4.25 -3.00 5.75\n",
    "batch_norm": "means 0.0 85.0\nvariances 4500 125\n",
    "gradient": "numerical -0.53 0.04 0.00 0.22 -0.50 0.00 0.31 0.46 0.00\n",
    "network": "after  0 1 1 0\n",
}


@pytest.fixture
def rvhd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: CliRunner().invoke(main, f"kernels {words}")


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_kernel_runs_by_itself(name):
    [kernel] = catalogue.kernels([name])
    output, _ = kernel.example(Hardware())
    plain_output, plain = kernel.example(Hardware(scalar=True))
    assert EXAMPLES[name] in output
    assert plain_output == output
    assert not any(mnemonic.startswith("hv.") for mnemonic in plain.by_instruction)


def test_every_case_matches_numpy_and_the_unit_never_slows_one(rvhd, tmp_path):
    outcome = rvhd("--json k.json")
    assert outcome.exit_code == 0, outcome.output
    cases = json.loads((tmp_path / "k.json").read_text())["cases"]
    checked = {case["kernel"] for case in cases if case["matches_numpy"]}
    assert checked >= {*EXAMPLES, "matvec", "matvec_int8", "onlinehd"}
    for case in cases:
        assert case["case"] in outcome.output
        assert (case["float_error"] or 0) < (0.7 if case["kernel"] == "network" else 0.07)
        if case["scalar"] and case["xhd"]:
            assert case["xhd"]["cycles"] < case["scalar"]["cycles"]


def test_listing_and_showing(rvhd):
    assert "nn/softmax.s" in rvhd("--list").output
    assert "function cross_entropy" in rvhd("nn/softmax.s --show").output
    assert "13 20 11" in rvhd("matvec --example").output
    assert "there is no kernel 'conv'; the kernels are matvec" in rvhd("conv").output


def test_a_copy_runs_and_a_fault_in_it_is_caught(rvhd, tmp_path):
    assert rvhd("pooling --copy mine").exit_code == 0
    assert rvhd("pooling --kernel mine/nn/pooling.s").exit_code == 0
    routines = tmp_path / "mine/nn/lib/elements_scalar.inc"
    edited = routines.read_text().replace("addi  t0, t0, 2\n", "")
    routines.write_text(edited)
    outcome = rvhd("pooling --kernel mine/nn/pooling.s")
    assert (outcome.exit_code, outcome.output.count("FAILED")) == (1, 1)
    assert "exists and differs" in rvhd("pooling --copy mine").output
    assert routines.read_text() == edited
