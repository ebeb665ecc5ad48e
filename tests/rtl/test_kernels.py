import numpy as np
import pytest
from rtl.helpers import CORES, KERNELS, LANES, agree, machine_for
from rtl.whole_training import on_rtl

from rvhd.learn import Dataset, Hardware, Model, Settings, load_dataset, train
from rvhd.learn.export import export_program
from rvhd.learn.neural import NetworkSettings
from rvhd.simulator import load_program

PATHS = sorted(path.relative_to(KERNELS) for path in KERNELS.rglob("*.s"))
#: Those under export/ need a model, and those under hd/ are only called from Python.
IDLE = ("export", "hd")


@pytest.fixture(scope="module", params=[str(path) for path in PATHS if path.parts[0] not in IDLE])
def kernel(request):
    return load_program(KERNELS / request.param)


@pytest.fixture(scope="module")
def digits():
    whole = load_dataset("digits")
    return Dataset.split(whole.x_train[:150], whole.y_train[:150], "some digits")


@pytest.mark.parametrize("core", CORES)
@pytest.mark.slow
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
@pytest.mark.slow
def test_training_driven_from_python(verilator, digits, core, lanes):
    bits = (1, 8)[(CORES.index(core) + LANES.index(lanes)) % 2]
    settings = Settings(dim=200, epochs=2, bits=bits, bandwidth=0.5)
    result, comparison, _ = on_rtl(train, digits, settings, Hardware(core, lanes))
    assert result.matches_numpy
    assert result.accuracy > 0.6
    assert comparison.cycles_rtl == result.run.total.cycles


@pytest.mark.parametrize(("core", "lanes"), [("pipeline", 256), ("single", 32)])
@pytest.mark.parametrize(
    ("settings", "features", "mnemonics"),
    [
        (Settings(2300, 1, bandwidth=0.7), 600, {"hv.radix8.h", "hv.dot8.n", "hv.update.n"}),
        (NetworkSettings(hidden=24, epochs=1), 20, {"hv.dot.b", "hv.update.b"}),
    ],
)
def test_training_predicting_and_the_exported_program(
    verilator, settings, features, mnemonics, core, lanes
):
    x, y = np.random.default_rng(0).normal(size=(23, features)), np.arange(23) % 10
    data, hardware = Dataset.from_arrays(x[3:], y[3:], x[:3], y[:3]), Hardware(core, lanes)
    result, comparison, _ = on_rtl(train, data, settings, hardware)
    assert result.matches_numpy and comparison.cycles_rtl == result.run.total.cycles
    assert mnemonics <= set(result.run.total.by_instruction)

    model = Model.of(result)
    prediction, comparison, _ = on_rtl(model.predict, data.x_test, hardware)
    assert comparison.cycles_rtl >= prediction.report.cycles > 0  # which leaves out setting up
    exported = machine_for(export_program(model, data.x_test), core, lanes)
    agree(exported)
    printed = list(map(int, exported.output.getvalue().split()))
    assert printed == prediction.labels.tolist() == result.predictions.tolist()
