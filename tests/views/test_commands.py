import json

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.learn.guest import kernel_path

MATVEC = str(kernel_path("matvec.s"))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rvhd(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_everything_at_once_changes_no_count(tmp_path):
    rvhd("run", MATVEC, "--json", "plain.json")
    everything = "--html r.html --timeline t.json --trace-file t.txt --pipeline --function matvec"
    dumps = "--registers --dump result --json all.json"
    result = rvhd("run", MATVEC, *everything.split(), *dumps.split())
    assert (result.exit_code, result.stdout) == (0, "13 20 11\n")
    assert "IF ID EX ME WB" in result.stderr and "int32: 13 20 11" in result.stderr
    plain, full = (json.loads((tmp_path / n).read_text()) for n in ("plain.json", "all.json"))
    assert full.pop("dumps") == {"result": [13, 20, 11]} and full.pop("registers")["a7"] == 93
    assert full == plain
    traced = (tmp_path / "t.txt").read_text().splitlines()[1:]
    assert len(traced) == plain["by_function"]["matvec"]["count"]
    assert json.loads((tmp_path / "t.json").read_text())["otherData"]["format"] == 1
    assert "<svg" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("window", "cycles"), [("2:4", [2, 3]), ("2+3", [2, 3, 4]), (":2", [0, 1]), ("1,000:", [])]
)
def test_a_window_alone_is_traced(window, cycles):
    lines = rvhd("run", "-q", MATVEC, "--window", window).stderr.splitlines()
    assert [int(line.split()[0]) for line in lines[1:]] == cycles


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--window", "5"], "START:END"),
        (["--window", "5:5"], "holds no cycles"),
        (["--function", "matvex"], "did you mean 'matvec'"),
        (["--dump", "results"], "did you mean 'result'"),
        (["--timeline", "r.html"], "the same file"),
        (["--timeline", "missing/t.json"], "cannot write"),
    ],
)
def test_a_mistake_runs_and_writes_nothing(tmp_path, arguments, message):
    result = rvhd("run", MATVEC, "--html", "r.html", *arguments)
    assert result.exit_code == 1 and message in result.stderr
    assert result.stdout == "" and not list(tmp_path.iterdir())


def test_colour_can_be_turned_off():
    arguments = "run", "-q", MATVEC, "--pipeline"
    assert "\x1b[" in rvhd(*arguments, color=True, env={"NO_COLOR": None}).stderr
    assert "\x1b[" not in rvhd(*arguments, color=True, env={"NO_COLOR": "1"}).stderr


def test_training(tmp_path):
    rows = "".join(f"{n % 2 + n / 100},{n % 3},{'ab'[n % 2]}\n" for n in range(40))
    (tmp_path / "data.csv").write_text("x,y,label\n" + rows)
    views = "--html r.html --timeline t.json --function hd_predict --energy counts --json r.json"
    result = rvhd("train", "data.csv", "--dim", "256", "--epochs", "1", *views.split())
    assert result.exit_code == 0
    assert "Confusion matrix" in (tmp_path / "r.html").read_text(encoding="utf-8")
    inference = json.loads((tmp_path / "r.json").read_text())["phases"]["inference"]
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    (call,) = (event["args"] for event in events if event["name"] == "hd_predict")
    assert call["cycles"] == inference["cycles"]
    assert call["energy_pj"] == pytest.approx(inference["energy_pj"])
