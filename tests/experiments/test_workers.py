"""Real processes, some of them killed. Every server listens on loopback only."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from rvhd.compare import tabulate
from rvhd.errors import RvhdError
from rvhd.experiments import workers
from rvhd.isa import load_isa
from rvhd.learn import load_dataset
from rvhd.learn.experiments import Grid, Runner, Study, Workers, sweep
from rvhd.system import System

EXTENSION = Path(__file__).parents[2] / "examples/mac"


@pytest.fixture
def start():
    with ExitStack() as stack:

        def started(*words, **options):
            options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
            process = subprocess.Popen([sys.executable, "-m", *map(str, words)], **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_killed_sweep_leaves_no_workers_and_resumes(save_data, start):
    words = "rvhd", "sweep", "data.npz", "--dim=128", "--epochs=1", "--seed=0..999", "-j2"
    process = start(*words, stdout=subprocess.PIPE)
    wait_for(lambda: len([*Path("sweep/runs").glob("*.json")]) >= 4)
    process.kill()
    process.communicate(timeout=120)  # the pipe closes only when the workers have ended too

    kept = len([*Path("sweep/runs").glob("*.json")])
    study, grid = Study(load_dataset("data.npz")), Grid(dim=128, epochs=1, seed=range(1000))
    finished = [
        point.seed
        for point, trial in grid.trials().items()
        if Path(f"sweep/runs/{study.key(trial)}.json").exists()
    ]
    assert len(finished) == kept
    grid, runner = Grid(dim=128, epochs=1, seed=[*finished[:4], 1000]), Runner(study, "sweep")
    assert sweep(runner, grid).rows == sweep(Runner(study, "fresh", Workers(1)), grid).rows
    assert runner.simulated == 1


@pytest.mark.slow
def test_a_cluster_survives_the_death_of_a_worker(data, start, tmp_path):
    from distributed import Client

    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    notice = tmp_path / "scheduler.json"
    start("dask", "scheduler", "--port", 0, "--scheduler-file", notice, *loopback)
    wait_for(lambda: notice.exists() and notice.read_text().strip().endswith("}"))
    address = json.loads(notice.read_text())["address"]
    alone = "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path
    pair = {n: start("dask", "worker", address, "--name", n, *alone, *loopback) for n in "ab"}

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        addresses = {w["name"]: at for at, w in client.scheduler_info()["workers"].items()}
        killed = []

        def kill_a_busy_worker(done):
            busy = client.processing()
            for name in "ab":
                if not killed and busy.get(addresses[name]):
                    killed.append(pair[name])
                    pair[name].kill()

        study = Study(data, System(isa=load_isa(os.path.relpath(EXTENSION))))
        grid = Grid(dim=128, epochs=1, seed=range(12), error_rate=[0, 0.1])
        on_cluster = Workers(scheduler=address)
        runner = Runner(study, tmp_path / "far", on_cluster, lambda task, jobs: kill_a_busy_worker)
        result = sweep(runner, grid)
        assert killed[0].wait() < 0
        assert len(client.nthreads()) == 1

        programs, isa = [EXTENSION / "program.s"], study.system.isa
        far, near = (
            tabulate(programs, ["scalar", "flash"], isa=isa, runs=tmp_path / name, workers=workers)
            for name, workers in (("far", on_cluster), ("near", Workers(1)))
        )
        assert far.to_json() == near.to_json() and not far.problems
    assert len(result.rows) == 24
    assert result.rows == sweep(Runner(study, tmp_path / "near", Workers(1)), grid).rows


def test_a_scheduler_that_does_not_answer(data, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(RvhdError, match="no Dask scheduler answers there"):
            next(Workers(scheduler=address).run(data, [repr]))


def test_the_missing_extra_is_named(rvhd, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = rvhd("sweep", "data.npz", "--scheduler", "tcp://127.0.0.1:1")
    assert result.exit_code == 1
    assert "pip install 'rvhd[cluster]'" in result.stderr


def test_a_local_worker_that_dies_is_reported(data):
    with pytest.raises(RvhdError, match="a worker was killed"):
        list(Workers(2).run(data, [lambda data: os._exit(1)] * 2))
