"""`rvhd sweep`: shared and stored runs must give what separate runs give."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvhd.cli.options.lists import fractions, whole_numbers
from rvhd.errors import RvhdError
from rvhd.experiments.study import Trial
from rvhd.experiments.sweeps import pareto
from rvhd.isa import load_isa
from rvhd.learn import Hardware, Settings, train
from rvhd.learn.experiments import Grid, Runner, Study, Sweep, Workers, sweep
from rvhd.learn.guest import kernel_path
from rvhd.learn.neural import NetworkSettings, train_network
from rvhd.system import System

SMALL = {"dim": 128, "epochs": 1}
COMMAND = "sweep", "data.npz", "--dim", "128", "--epochs", "1", "-j1"


def swept(study, folder, **axes):
    runner = Runner(study, folder, Workers(1))
    return sweep(runner, Grid(**SMALL | axes)), runner.simulated


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(Sweep, "write_plots", lambda *arguments: [])


def assert_as_trained(row, result):
    training, inference = result.run.training, result.run.phases["inference"]
    samples, figures = len(result.data.y_test), row.figures
    assert figures.accuracy == result.accuracy
    assert figures.training_cycles == training.cycles
    assert figures.inference_cycles == inference.cycles / samples
    assert figures.area_mm2 == pytest.approx(sum(training.area))
    assert figures.training_delay_ns == pytest.approx(training.delay_ns)
    assert figures.training_energy_pj == pytest.approx(training.energy_pj)
    # After bit errors, inference runs on a new machine, which samples toggles at other moments.
    is_resampled = row.point.error_rate and row.description["energy"] == "sampled"
    expected = pytest.approx(inference.energy_pj / samples, rel=0.05 if is_resampled else 1e-9)
    assert figures.inference_energy_pj == expected


def test_shared_runs_give_what_separate_runs_give(data, tmp_path):
    axes = {"core": ["pipeline", "single"], "lanes": [32, 512], "error_rate": [0, 0.3]}
    result, simulated = swept(Study(data, check=True), tmp_path, bits=[1, 8], seed=3, **axes)
    assert (len(result.rows), simulated) == (16, 2)
    assert len({row.figures.accuracy for row in result.rows}) > 2
    for row in result.rows:
        point = row.point
        settings = Settings(bits=point.bits, bit_error_rate=point.error_rate, seed=3, **SMALL)
        assert_as_trained(
            row, train(data, settings, Hardware(point.core, point.lanes), check=False)
        )
        assert row.matches_numpy is True


def test_a_small_memory_and_a_slow_port_are_simulated_as_given(data, tmp_path):
    system = System(memory_bytes=4 << 10, off_chip_latency=30)
    result, _ = swept(Study(data, system), tmp_path, dim=1024, lanes=[64])
    trained = train(data, Settings(1024, epochs=1), Hardware(lanes=64, system=system), check=True)
    assert trained.matches_numpy and trained.run.training.description["spilled_bytes"]
    assert_as_trained(result.rows[0], trained)


def test_networks_and_the_plain_core(data, tmp_path):
    axes = {"method": ["naive-single", "mlp"], "hidden": 8, "lanes": [0, 64], "error_rate": 0.2}
    result, simulated = swept(Study(data, energy="counts"), tmp_path, **axes)
    assert (len(result.rows), simulated) == (4, 4)
    for row in result.rows:
        hardware = Hardware(lanes=64, scalar=not row.point.lanes, energy="counts")
        if row.point.method == "mlp":
            network = NetworkSettings(hidden=8, epochs=1, bit_error_rate=0.2)
            assert_as_trained(row, train_network(data, network, hardware, check=False))
        else:
            settings = Settings(128, method="naive-single", bit_error_rate=0.2)
            assert_as_trained(row, train(data, settings, hardware, check=False))


def test_an_axis_that_a_method_ignores_adds_no_point():
    methods = ["onlinehd", "onlinehd-single", "naive-single", "mlp", "softmax"]
    grid = Grid(methods, rule=["rvhd", "paper"], dim=[64, 128, 64], epochs=[1, 2, 3], hidden=[4, 8])
    points = [point.method for point in grid.trials()]
    assert [points.count(method) for method in methods] == [12, 4, 2, 6, 3]


def test_only_what_is_missing_is_simulated(data, tmp_path):
    first, simulated = swept(Study(data), tmp_path, seed=[0, 1])
    assert simulated == 2
    again, simulated = swept(Study(data), tmp_path, seed=[0, 1])
    assert (again.rows, simulated) == (first.rows, 0)
    assert swept(Study(data), tmp_path, seed=[0, 1], lanes=1024, core="single")[1] == 0
    slow = Study(data, System(clock_mhz=1))
    repriced, simulated = swept(slow, tmp_path, seed=0)
    figures = repriced.rows[0].figures
    assert (figures.training_delay_ns, simulated) == (1000 * figures.training_cycles, 0)
    damaged, swapped = sorted((tmp_path / "runs").iterdir())
    swapped.write_bytes(damaged.read_bytes())
    damaged.write_bytes(damaged.read_bytes()[:100])
    wider, simulated = swept(Study(data), tmp_path, seed=[0, 1, 2])
    assert (wider.rows[:2], simulated) == (first.rows, 3)


def test_a_stored_run_with_any_field_damaged_is_run_again(data, tmp_path):
    first, _ = swept(Study(data), tmp_path)
    [file] = (tmp_path / "runs").iterdir()
    record = json.loads(file.read_text())
    changes = {"accuracy": 0.123}, {"training": {}}, {"stranger": 1}
    for outcome in (7, *(record["outcome"] | change for change in changes)):
        file.write_text(json.dumps(record | {"outcome": outcome}))
        again, simulated = swept(Study(data), tmp_path)
        assert (again.rows, simulated) == (first.rows, 1)


def test_keys_tell_apart_all_that_matters(data, tmp_path):
    extension = tmp_path / "mine.py"
    source = (Path(__file__).parents[2] / "examples/mac/extension.py").read_text()
    extension.write_text(source)
    studies = [Study(data), Study(data, check=True), Study(data, System(isa=load_isa(extension)))]
    extension.write_text(source.replace(" + ", " - "))
    studies.append(Study(data, System(isa=load_isa(extension))))
    studies.append(Study(data, energy="counts"))
    for name in ("x_train", "y_train", "x_test", "y_test"):
        changed = getattr(data, name).copy()
        changed.flat[-1] += 1
        studies.append(Study(replace(data, **{name: changed})))
    trials = [Trial(Settings()), Trial(Settings(), scalar=True), Trial(Settings(bandwidth=1))]
    trials += [Trial(NetworkSettings()), Trial(NetworkSettings(share=0.5))]
    assert len({study.key(trial) for study in studies for trial in trials}) == 9 * 5
    assert Study(replace(data, name="renamed")).key(trials[0]) == studies[0].key(trials[0])


def test_a_changed_file_is_not_mixed_with_its_old_points(rvhd, save_data, read_csv, no_plots):
    rvhd(*COMMAND, "--seed", "0,1")
    old = read_csv("sweep/points.csv")
    save_data(seed=1)
    assert "runs: 1, of which new: 1" in rvhd(*COMMAND).stdout
    rvhd(*COMMAND, "-o", "fresh")
    assert read_csv("sweep/points.csv") == read_csv("fresh/points.csv")
    assert read_csv("sweep/points.csv")[0]["data_id"] != old[0]["data_id"]


def test_an_interruption_keeps_and_writes_what_is_finished(data, tmp_path, read_csv):
    def interrupt(done):
        raise KeyboardInterrupt

    runner = Runner(Study(data), tmp_path, Workers(1), lambda task, jobs: interrupt)
    with pytest.raises(KeyboardInterrupt):
        sweep(runner, Grid(seed=[0, 1, 2], lanes=[32, 64], **SMALL))
    assert [row["seed"] for row in read_csv(tmp_path / "points.csv")] == ["0", "0"]
    assert swept(Study(data), tmp_path, seed=[0, 1, 2])[1] == 2


def test_a_kernel_that_reads_the_time_is_run_on_each_chip(data, tmp_path):
    kernel, source = tmp_path / "timed.s", kernel_path("onlinehd.s").read_text()
    wait = "rdcycle t0\nsrli t0, t0, 8\n1: addi t0, t0, -1\nbgez t0, 1b\n"
    kernel.write_text(source.replace("function hd_predict\n", "function hd_predict\n" + wait))
    study = Study(data, kernel=kernel)
    result, simulated = swept(study, tmp_path, lanes=[32, 256])
    assert simulated == 2
    hardware = Hardware(lanes=32, kernel=kernel)
    assert_as_trained(result.rows[0], train(data, Settings(**SMALL), hardware, check=False))

    kernel.write_text(source)
    result, _ = swept(study, tmp_path, seed=1)
    assert not result.rows
    assert "kernel differ from those of this sweep" in next(iter(result.failures.values()))


def test_files_keep_users_text_as_text(rvhd, save_data, read_csv):
    name, core = "=1+$\\bad{$ é.npz", "@fast.toml"
    save_data(name)
    timing = Path(sys.modules["rvhd"].__file__).parent / "system/cores/pipeline.toml"
    Path(core).write_text(timing.read_text().replace("cycles = 2", "cycles = 0"))
    more = "--core", f"pipeline,{core}", "--seed", "0..1", "--plots", "svg"
    result = rvhd("sweep", name, *COMMAND[2:], *more)
    assert result.exit_code == 0
    points, (slow, fast) = read_csv("sweep/points.csv"), read_csv("sweep/designs.csv")
    assert {(row["format"], row["data"]) for row in points} == {("1", "'" + name)}
    assert [row["design"] for row in points] == ["1", "1", "2", "2"]
    assert (fast["core"], fast["seeds"]) == ("'" + core, "2")
    assert (slow["front_training_delay"], fast["front_training_delay"]) == ("false", "true")
    mean = (float(points[0]["accuracy"]) + float(points[1]["accuracy"])) / 2
    assert float(slow["accuracy"]) == pytest.approx(mean)
    for cost in ("energy", "delay", "area"):
        assert f"{name}: accuracy against {cost}" in Path(f"sweep/{cost}.svg").read_text()
    assert f"2: {core}" in Path("sweep/delay.svg").read_text()


def test_a_point_that_fails_does_not_stop_the_others(rvhd, read_csv, no_plots):
    np.savez("data.npz", x=np.random.default_rng(0).normal(size=(20, 1024)), y=np.arange(20) % 2)
    result = rvhd(*COMMAND, "--dim", "1048576", "--encoder", "gaussian", "--lanes", "32,64")
    assert result.exit_code == 1
    assert "failed at D=1048576, 32 lanes and 1 more: dense bases" in result.stderr
    assert [row["dim"] for row in read_csv("sweep/points.csv")] == ["128", "128"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--dim 10,000", "'000' is not a whole number"),
        ("--dim 2,500", "leave them out of thousands"),
        ("--seed 4..2", "is not a range that rises"),
        ("--seed 0..99999999999", "at most 100,000 values"),
        ("--seed 0..999 --dim 1..1000", "the grid has 1,000,000 points"),
        ("--error-rate 0,05", "'05' is not a number such as 0.05"),
        ("--error-rate 5", "bit error rate must be from 0 to 1"),
        ("--bits 3", "bits must be 1, 2, 4, 8, 16 or 32, not 3"),
        ("--seed ,", "seed needs from 1"),
        ("--lanes 100", "lanes must be one of"),
        ("--core fast", "unknown core 'fast'"),
        ("--method svm", "method must be one of onlinehd"),
        ("--hidden 64", "hidden does not apply to onlinehd"),
        ("--scheduler tcp://127.0.0.1:1", "give jobs or a scheduler, not both"),
        ("-o data.npz/results", "cannot make this folder"),
    ],
)
def test_bad_options_are_named_before_anything_is_written(rvhd, words, message):
    result = rvhd(*COMMAND, *words.split())
    assert result.exit_code == 1
    assert message in result.stderr
    assert not Path("sweep").exists()


def test_model_is_another_name_for_method(rvhd, read_csv, no_plots):
    rvhd("sweep", "data.npz", "--model", "softmax", "--epochs", "0", "--jobs", "1")
    assert [row["method"] for row in read_csv("sweep/points.csv")] == ["softmax"]


def test_an_input_is_never_replaced(data, tmp_path):
    (source := tmp_path / "points.csv").write_text("mine")
    with pytest.raises(RvhdError, match="is an input"):
        swept(Study(replace(data, name=str(source))), tmp_path)
    assert source.read_text() == "mine"


def test_lists():
    assert [*whole_numbers("3..5")] == [3, 4, 5]
    assert [*whole_numbers("100..350+100")] == [100, 200, 300]
    assert [*whole_numbers("1..32x2")] == [1, 2, 4, 8, 16, 32]
    assert [fractions(text) for text in ("7%", "0.07", "7e-2", ".07")] == [[0.07]] * 4


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 5), st.sampled_from([0.0, 0.1]))))
def test_the_front_is_what_nothing_beats(cases):
    point = next(iter(Grid().trials()))
    designs = [
        pareto.DesignPoint(
            n, point._replace(error_rate=rate), 1, pareto.Figures(right, *[cost] * 7), None
        )
        for n, (right, cost, rate) in enumerate(cases)
    ]
    unbeaten = {
        n
        for n, (right, cost, rate) in enumerate(cases)
        if not any(r == rate and a >= right and c <= cost for a, c, r in {*cases} - {cases[n]})
    }
    assert {design.number for design in pareto.front(designs, "area_mm2")} == unbeaten


def test_a_core_without_a_unit_has_one_point_among_the_lanes():
    points = Grid(core=["pipeline", "ibex"], lanes=[32, 64]).trials()
    assert [(p.core, p.lanes) for p in points] == [("pipeline", 32), ("pipeline", 64), ("ibex", 0)]
