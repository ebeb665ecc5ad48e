"""Exported models of windows and of texts, with a host and on the UART."""

import io
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.learn import Model, load_samples
from rvhd.learn.data.spans import plain_text
from rvhd.learn.export import export_program
from rvhd.simulator import Host, Machine
from rvhd.system import System

pytestmark = pytest.mark.slow

WORDS = {
    "de": "Über die STRASSE läuft ein großer Bär, und",
    "el": "ΟΔΟΣ προς την Θάλασσα και ΈΝΑΣ ήλιος",
    "tr": 'İstanbul "büyük" bir ŞEHİR\tve\N{NO-BREAK SPACE}güzel',
}


def trained(table, lines, *options):
    table.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    saved = table.with_suffix(".rvhd")
    arguments = ["train", table, "--dim", 1100, "--epochs", 1, "--save", saved, *options]
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    model = Model.load(saved)
    x = load_samples(table, model.schema).x
    return model, x, model.predict(x).labels.tolist()


def run(program, given=b""):
    printed = io.BytesIO()
    machine = Machine(program, host=Host(io.BytesIO(given), printed), energy="counts")
    assert machine.run(500_000_000).exit_code == 0
    return printed.getvalue().decode().splitlines(), machine


@pytest.mark.parametrize(("step", "bits", "scalar"), [(3, 4, False), (11, 1, True)])
def test_windows(tmp_path, step, bits, scalar):
    generator, lines = np.random.default_rng(0), []
    for time in range(300):
        swing = np.sin(time * (1 + time // 25 % 2)) + generator.normal(0, 0.9, 2)
        left = "" if time % 37 == 5 else f"{swing[0]:.2f}"
        subject = f"s{time // 100}" if time % 10 == 0 else ""
        clock = (
            ""
            if time == 250
            else 0.02 * (time + 20 * (time > 30) + (time > 140) - 90 * (time > 170))
        )
        lines.append(f"{clock},{subject},{left},{swing[1]:.1f},{'ab'[time // 25 % 2]}")
    options = "--window-length", 8, "--window-step", step, "--bits", bits
    model, x, labels = trained(tmp_path / "log.csv", ["time,subject,x,y,label", *lines], *options)
    assert run(export_program(model, x, scalar=scalar))[0] == labels
    rows = b"".join(window.tobytes() for window in model.rows(x))
    assert run(export_program(model, scalar=scalar, scratch=False), rows)[0] == labels

    program = export_program(model, scalar=scalar, uart=System())
    faster = [f"{time / 1000},s0,1,1" for time in range(5)]
    answers, _ = run(program, "\n".join([*faster, "anew", *lines]).encode())
    assert answers[:6] == [""] * 5 + ["error: a row has 2, 3, 4 or 5 columns, not 1"]
    assert [answer for answer in answers[6:] if answer] == labels
    assert [row for row, answer in enumerate(answers[6:]) if answer] == [*(x.starts + 7)]


def test_texts(tmp_path):
    generator, lines = np.random.default_rng(0), []
    for label in [*WORDS] * 20:
        words = [*generator.choice(WORDS[label].split(" "), 3), generator.choice([*WORDS.values()])]
        lines.append('"{}",{}'.format("  ".join(words).replace('"', '""'), label))
    model, x, labels = trained(tmp_path / "texts.csv", ["text,label", *lines], "--text", "text")
    assert run(export_program(model, x))[0] == labels
    rows = b"".join(text.tobytes() + b"\n" for text in model.rows(x))
    assert run(export_program(model), rows)[0] == labels
    program = export_program(model, uart=System())
    assert run(program, "\n".join(lines).encode())[0] == labels
    assert run(program, b"\xc3(\n" + b"x" * 9000)[0] == [
        "error: not UTF-8 in column 1",
        "error: the line gets too long in column 1",
    ]

    # Each character that has a case or is a space, and its neighbours.
    changing = [c for c in range(33, sys.maxunicode) if chr(c).lower().strip() != chr(c)]
    codes = sorted({code + near for code in changing for near in (-1, 0, 1)} - {*b'",\x7f'})
    characters = [chr(c) for c in codes if plain_text(chr(c)) == chr(c).lower().strip().encode()]
    for text in ["ΟΔΟΣ ς", *("-".join(characters[start::3]) for start in range(3))]:
        _, machine = run(program, text.encode())
        expected = model.rows([text]).values[:-1].tobytes()
        assert machine.read("text_length") == len(expected)
        assert machine.read("samples", "u1", len(expected)).tobytes() == expected
