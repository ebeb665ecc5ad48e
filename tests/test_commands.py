"""What every command promises, checked on each of COMMANDS."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from rvhd.cli import COMMANDS, main
from rvhd.cli.outputs import Output
from rvhd.errors import RvhdError

ROOT = Path(__file__).parents[1]
#: A small use of each command, naming as many kinds of input as it takes.
USES = {
    "asm": "p.s --ext ext.py --listing",
    "disasm": "p.s",
    "run": "p.s --core core.toml --ext ext.py --cost-table tables",
    "train": "data.csv --test test.csv --core core.toml --ext ext.py --dim 64 --epochs 0",
    "predict": "model.rvhd data.csv --core core.toml --ext ext.py",
    "export": "model.rvhd data.csv --ext ext.py",
    "sweep": "data.csv --dim 64 --epochs 0 -j 1",
    "reproduce": "data.csv --dim 64 --epochs 1 --seed 0 --only table3 -j 1",
    "kernels": "softmax --core core.toml --ext ext.py",
    "isa": "",
    "compare": "p.s --core single --core core.toml --ext ext.py",
    "suggest": "p.s --core core.toml --ext ext.py -o faster",
    "cosim": "p.s --core core.toml --backend amaranth --tailor",
    "characterize": "--liberty cells.lib --tailor p.s --ext ext.py",
    "rtl": "--tailor p.s --ext ext.py",
    "tailor": "p.s --ext ext.py",
}
#: It takes minutes, and prints through the same code as the rest.
QUICK = [name for name in COMMANDS if name != "characterize"]
each_command = pytest.mark.parametrize("name", COMMANDS)


def command(name):
    return main.get_command(None, name)


def options_of(name):
    return [param for param in command(name).params if isinstance(param, click.Option)]


def output_flags(name):
    return [option.opts[0] for option in options_of(name) if isinstance(option.type, Output)]


def invoke(name, *more):
    return CliRunner().invoke(main, [name, *USES[name].split(), *more], catch_exceptions=False)


def spawn(name, *more, **streams):
    words = [sys.executable, "-m", "rvhd", name, *USES[name].split(), *more]
    return subprocess.Popen(words, **{"stdin": subprocess.DEVNULL} | streams)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rows = "x,y,label\n" + "".join(f"{n % 2 + n / 99},{n % 3},{'ab'[n % 2]}\n" for n in range(40))
    texts = {"data.csv": rows, "test.csv": rows, "cells.lib": "library (cells) {}\n"}
    texts |= {"p.s": '.include "part.inc"\nli a7, 1\necall\n', "part.inc": "li a0, 42\n"}
    for name, text in texts.items():
        (folder / name).write_text(text)
    shutil.copy(ROOT / "rvhd/system/cores/pipeline.toml", folder / "core.toml")
    shutil.copy(ROOT / "examples/mac/extension.py", folder / "ext.py")
    (folder / "tables").mkdir()
    shutil.copy(ROOT / "rvhd/system/technologies/sky130/pipeline-256.toml", folder / "tables")
    train = ["train", str(folder / "data.csv"), "--dim", "64", "--save", str(folder / "model.rvhd")]
    assert CliRunner().invoke(main, train).exit_code == 0
    return folder


@pytest.fixture
def folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


def test_every_file_is_a_command_or_serves_them():
    files = {path.stem for path in (ROOT / "rvhd/cli").glob("*.py")}
    serving = {"__init__", "bytecode", "commands", "outputs", "progress"}
    assert files - serving == set(COMMANDS) == set(USES)


@each_command
def test_help_explains_every_option_and_has_examples_that_parse(name):
    text = CliRunner().invoke(main, [name, "-h"]).stdout
    assert all(option.help for option in options_of(name))
    examples = text.partition("Examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(example.partition(">")[0])
        assert words[:2] == ["rvhd", name]
        command(name).make_parser(click.Context(command(name))).parse_args(words[2:])


def test_an_option_looks_the_same_everywhere():
    own_meanings = {"--seed", "--format", "--tailor", "--output", "--max-instructions", "--liberty"}
    own_meanings.add("--check")  # against NumPy, but for mistakes in `run`
    looks = defaultdict(set)
    for name in COMMANDS:
        for option in options_of(name):
            # What is built has other cores to choose from, and a chip has a default clock.
            builds = name in ("rtl", "characterize") and {"--core", "--clock"} & {*option.opts}
            if option.metavar != "LIST" and not builds and not own_meanings & {*option.opts}:
                look = option.help, option.metavar, option.type.name, *option.secondary_opts
                looks[option.opts[-1]].add(look)
    del looks["--dim"], looks["--encoder"]  # `reproduce` says which experiments they change
    assert {flag: ways for flag, ways in looks.items() if len(ways) > 1} == {}


@each_command
def test_bad_values_exit_1_with_a_message(name, folder):
    before = contents()
    takes_any = click.Path, click.types.StringParamType
    typed = [o for o in options_of(name) if not o.is_flag and not isinstance(o.type, takes_any)]
    for flag in ["--no-such-option", *(option.opts[0] for option in typed)]:
        result = invoke(name, flag, "nonsense")
        assert (result.exit_code, result.stdout) == (1, ""), flag
        assert flag in result.stderr or "nonsense" in result.stderr
    assert contents() == before


def test_an_empty_test_file_name_is_not_taken_for_none(folder):
    result = invoke("train", "--test", "")
    assert result.exit_code == 1 and "--test" in result.stderr


@each_command
def test_no_output_replaces_an_input_or_another_output(name, folder):
    read = [word for word in USES[name].split() if Path(word).is_file()]
    read += ["part.inc"] * ("p.s" in read) + ["tables/pipeline-256.toml"] * ("tables" in USES[name])
    flags, before = output_flags(name), contents()
    mistakes = [([flag, f"./{path}"], "is an input") for flag in flags for path in read]
    mistakes += [([flag, "absent/out"], "cannot write") for flag in flags]
    mistakes += [([a, "out", b, "./out"], "the same file") for a, b in combinations(flags, 2)]
    for words, message in mistakes:
        result = invoke(name, *words)
        assert (result.exit_code, result.stdout) == (1, ""), words
        assert message in result.stderr, words
        assert contents() == before, words


@each_command
def test_no_output_is_written_under_another_formats_name(name, folder):
    Path("old.pdf").write_text("kept")
    before = contents()
    mistakes = [[flag, path] for flag in output_flags(name) for path in ("x.h", "x.GZ", "old.pdf")]
    mistakes += {
        "asm": [["-o", "x.hex", "--format", "bin"], ["-o", "x.json"], ["-o", "x.c"]],
        "export": [["-o", "x.elf", "--format", "hex"], ["-o", "x.elf", "--format", "c"]],
        "run": [["--trace-file", "x.jsonl", "--trace-format", "spike"], ["--html", "x.json"]],
        "sweep": [["-o", "results.csv"]],
    }.get(name, [])
    for words in mistakes:
        result = invoke(name, *words)
        assert (result.exit_code, result.stdout) == (1, ""), words
        assert "names another format; this output is" in result.stderr, words
        assert contents() == before, words


def test_a_suffix_chooses_the_format(folder):
    invoke("run", "--trace-file", "t.jsonl")
    invoke("asm", "-o", "p.mem")
    invoke("asm", "-o", "a.out")
    assert Path("t.jsonl").read_text().startswith("{")
    assert Path("p.mem").read_text().startswith("02a00513\n")
    assert Path("a.out").read_bytes().startswith(b"\x7fELF")


def test_python_saves_nothing_under_another_formats_name(folder):
    from rvhd.learn import Model
    from rvhd.views.page import Page

    for thing in (Model.load("model.rvhd"), Page("")):
        with pytest.raises(RvhdError, match="names another format"):
            thing.save("x.json")
    assert not Path("x.json").exists()


@pytest.mark.parametrize("name", ["train", "predict", "kernels", "compare", "tailor"])
def test_json_on_stdout_stands_alone(name, folder):
    text = invoke(name, "--json", "-", *["-o", "out.csv"] * (name == "predict")).stdout
    assert text.startswith("{") and text.endswith("}\n")


def test_redirected_files_are_not_lost(folder):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert spawn("run", "-q", "--json", "/dev/stdout", stdout=log).wait() == 0
    assert Path("log").read_text().startswith("earlier\n42{")
    with open("log") as log:
        assert spawn("run", "--json", "log", stdin=log).wait() == 1


def test_a_private_output_stays_private(folder):
    Path("out").touch(0o600)
    invoke("tailor", "--json", "out")
    assert Path("out").read_text() and Path("out").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", QUICK)
def test_a_closed_pipe_ends_it_quietly(name, folder):
    reading, writing = os.pipe()
    os.close(reading)
    more = ["-o", "-"] * (name == "export")
    process = spawn(name, *more, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert not re.search("Traceback|Exception|Broken", process.communicate()[1])
    assert process.returncode == 141


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["isa", "run", "tailor"])
def test_a_full_disk_is_named(name, folder):
    with open("/dev/full", "w") as full:
        process = spawn(name, stdout=full, stderr=subprocess.PIPE, text=True)
    message = process.communicate()[1]
    assert process.returncode == 1 and "No space left" in message and "Traceback" not in message


@pytest.mark.parametrize("words", ["run --pipeline", "train"])  # all that has colour
@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_on_a_terminal(words, no_color, folder):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm-256color"}
    process, shown = spawn(*words.split(), stdout=theirs, stderr=theirs, env=environment), b""
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", 0) as terminal:
        while more := terminal.read(4096):
            shown += more
    assert process.wait() == 0
    assert bool(re.search(rb"\x1b\[(\d+;)*[349]\d[;m]", shown)) == (not no_color)


@pytest.mark.parametrize("name", ["sweep", "reproduce"])
def test_a_missing_extra_is_named(name, folder, monkeypatch):
    for module in ("dask", "dask.distributed", "distributed"):
        monkeypatch.setitem(sys.modules, module, None)
    words = [name, *USES[name].removesuffix("-j 1").split(), "--scheduler", "inproc://none"]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 1 and "pip install 'rvhd[cluster]'" in result.stderr


def test_missing_yosys_names_its_extra(monkeypatch):
    from rvhd.rtl_model.gates import synthesis

    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("RVHD_YOSYS", raising=False)
    monkeypatch.setattr(synthesis, "find_spec", lambda name: None)
    with pytest.raises(RvhdError, match=re.escape("pip install 'rvhd[synth]'")):
        synthesis.yosys.__wrapped__()


@pytest.mark.parametrize("name", ["train", "sweep"])
def test_ctrl_c_exits_130_and_leaves_no_file(name, folder, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("rvhd.learn.load_dataset", interrupt)
    before = contents()
    assert invoke(name, *["--json", "out"] * (name == "train")).exit_code == 130
    assert contents() == before
