import pytest
from rtl.helpers import CORES, KERNELS, LANES, agree, machine_for
from rtl.whole_training import train_on_rtl

from rvhd.learn import Dataset, Hardware, Settings, load_dataset
from rvhd.simulator import load_program

#: Those under export/ are templates, which need a model.
PATHS = sorted(path.relative_to(KERNELS) for path in KERNELS.rglob("*.s"))


@pytest.fixture(scope="module", params=[str(path) for path in PATHS if path.parts[0] != "export"])
def kernel(request):
    return load_program(KERNELS / request.param)


@pytest.fixture(scope="module")
def digits():
    whole = load_dataset("digits")
    return Dataset.split(whole.x_train[:150], whole.y_train[:150], "some digits")


@pytest.mark.parametrize("core", CORES)
def test_every_kernel(verilator, kernel, core):
    for lanes in LANES:
        machine = machine_for(kernel, core, lanes)
        comparison = agree(machine)
        assert comparison.outcome.exit_code == 0
        assert machine.output.getvalue()
        if not any(name.startswith("hv.") for name in machine.report().by_instruction):
            break  # the width of an idle unit is covered by the compiled C


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize("core", CORES)
def test_training_driven_from_python(verilator, digits, core, lanes):
    bits = (1, 8)[(CORES.index(core) + LANES.index(lanes)) % 2]
    settings = Settings(dim=200, epochs=2, bits=bits, bandwidth=0.5)
    result, comparison, _ = train_on_rtl(digits, settings, Hardware(core, lanes))
    assert result.matches_numpy
    assert result.accuracy > 0.6
    assert comparison.cycles_rtl == result.run.total.cycles
