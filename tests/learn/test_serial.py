"""The exported program that answers lines of CSV from the UART, in the simulator."""

import io
import math
import random
import struct
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from rvhd import RvhdError
from rvhd.assembler import elf_bytes
from rvhd.learn import Dataset, Model, Settings, load_samples, train
from rvhd.learn.classifier import classify
from rvhd.learn.data.tables.schema import Column, Schema
from rvhd.learn.export import export_program, flattened
from rvhd.simulator import Host, Machine
from rvhd.system import System

MODELS = Path(__file__).parent / "models"
FEATURES = [
    Column("", "number", "kg"),
    Column("", "number", "$"),
    Column("", "category", categories=("1", "Säule, alt", 'the "B"')),
]


def serve(program, text):
    """The lines that it answers with, and the machine."""
    given, printed = text if isinstance(text, bytes) else text.encode(), io.BytesIO()
    machine = Machine(program, host=Host(io.BytesIO(given), printed), energy="counts")
    assert machine.run(200_000_000).exit_code == 0
    *lines, rest = printed.getvalue().decode().split("\r\n")
    assert rest == ""
    return lines, machine


def last_sample(machine, rows):
    return machine.read("samples", rows.dtype, rows.shape[1]).tolist()


def with_columns(model, *columns):
    return replace(model, schema=Schema(columns, model.schema.classes))


@pytest.fixture(scope="module")
def mixed():
    """An identifier, a label, numbers with units, and categories."""
    columns = Column("", "identifier"), Column("", "label"), *FEATURES
    model = with_columns(Model.load(MODELS / "hadamard-4.rvhd"), *columns)
    return model, export_program(model, uart=System())


@pytest.fixture(scope="module")
def plain():
    model = Model.load(MODELS / "softmax.rvhd")
    model = with_columns(model, *Schema.plain(5).columns)
    return model, export_program(model, uart=System(), scalar=True)


@pytest.fixture(scope="module")
def routines(plain):
    return Machine(plain[1], energy="counts")


def words_of(number):
    return struct.unpack("<II", struct.pack("<d", number))


def returned_double(machine):
    return struct.unpack("<d", struct.pack("<II", *machine.registers.values[10:12]))[0]


def awkward_double(generator):
    """Often with few bits, so that results are ties, and often close to the others."""
    bits = generator.choice([1, 2, 26, 27, 53, 53])
    exponent = generator.choice([0, 0, 1, -1, 30, -53, -54, generator.randint(-1074, 400), -1030])
    significand = generator.choice(
        [generator.getrandbits(bits), (1 << bits) - 1, 1 << bits - 1 | 1]
    )
    return generator.choice([1, -1]) * math.ldexp(significand, exponent - bits)


@pytest.mark.parametrize("name", ["subtract", "multiply", "divide"])
def test_doubles_round_as_the_hosts_do(routines, name):
    generator = random.Random(name)
    for _ in range(1500):
        left, right = awkward_double(generator), awkward_double(generator)
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(left, right)
        if np.isfinite(expected):
            routines.call(f"double_{name}", *words_of(left), *words_of(right))
            assert returned_double(routines) == expected, (left, right)


@pytest.mark.parametrize(
    "number", [0, 0.5, 1.5, 2.5, -0.5, -3.5, 0.5 + 2**-53, 1e-320, 7, -1e9 - 0.7]
)
def test_a_tie_rounds_to_the_even_number(routines, number):
    assert routines.call("double_to_integer", *words_of(number)) == round(number)
    assert routines.registers["a1"] == int(abs(number))


def test_decimals_are_read_as_python_reads_them(routines):
    generator = random.Random(0)
    texts = ["0", "-0.0", ".5", "5.", "+1E+2", "1e-400", "5e-324", "1e300", "0e999999999", "9" * 64]
    texts += ["9007199254740993", "9007199254740995", "0." + "0" * 62 + "1e360", "1e-99999999999"]
    for _ in range(300):
        number = awkward_double(generator)
        middle = (Fraction(number) + Fraction(math.nextafter(number, 1e300))) / 2
        near_tie = f"{Decimal(middle.numerator) / middle.denominator:.{generator.randint(15, 27)}e}"
        texts += [
            repr(number),
            near_tie,
            f"{generator.uniform(-99, 99):.{generator.randrange(9)}f}",
        ]
    place = routines.allocate(128)
    for text in texts:
        routines.write(place, text.encode() + b"\0")
        routines.call("read_decimal", place)
        assert returned_double(routines) == float(text), text
        assert routines.registers["a6"] == place + len(text)


@pytest.mark.parametrize(
    "line",
    [
        "0.25,12,1",
        'r7,0.25 kg,$12,"Säule, alt"',
        'r7,b,0.25kg,$ -3.5,"the ""B"""',
        'c,  -1e3 ,\t7$, "SÄULE,  ALT." ',
        "\ufeff,NA,+01.00",
        "25%,n/a,1.000000000000000000e+00",
        '"0.3",?,nothing known',
    ],
)
def test_a_line_is_read_as_a_file_is(mixed, line, tmp_path):
    model, program = mixed
    (tmp_path / "rows.csv").write_text(f"{line}\n{line.lstrip(chr(0xFEFF))}\n", "utf-8")
    x = load_samples(tmp_path / "rows.csv", model.schema).x[-1:]
    answers, machine = serve(program, line)
    assert last_sample(machine, model.rows(x)) == model.rows(x)[0].tolist()
    assert answers == model.classes[classify(model.classifier.reference(), model.rows(x))].tolist()


def test_a_bad_line_gets_an_error_and_the_next_its_label(plain):
    model, program = plain
    good, [label] = "0.5,20,0,1,0", model.predict([[0.5, 20, 0, 1, 0]]).labels
    bad = {
        "east,north,a,b,c": "not a number in column 1",
        "1,2,3,4 5,6": "not a number in column 4",
        "1,2,3,4,1e": "not a number in column 5",
        "1,2,3,4," + "1" * 5000: "not a number in column 5",
        "1,-2e300,3,4,5": "too large a number in column 2",
        "1,1e99999999999,3,4,5": "too large a number in column 2",
        "1;2;3;4;5": "a row has 5 or 6 columns, not 1",
        "1," * 3000 + "1": "a row has 5 or 6 columns, not 3001",
        '1,2,"3,4,5': "no closing quote in column 3",
        "1,2,\b3,4,5": "cannot go back from column 3",
        ",,,,": "no value up to column 5",
    }
    answers, _ = serve(program, "".join(f"{line}\n{good}\n" for line in bad))
    assert answers[::2] == [f"error: {cause}" for cause in bad.values()]
    assert answers[1::2] == [label] * len(bad)
    typed = f"\r\n \n{good}\r{good},{'x' * 999}\r\n0.5,2é7\x7f\b0,0,1,0"
    assert serve(program, typed)[0] == [label] * 3


def test_noise_leaves_it_working(mixed):
    model, program = mixed
    noise = random.Random(1).randbytes(1500) + b"\n" + b"x" * 2000 + b"\n" + b"," * 2000
    answers, _ = serve(program, noise + b"\n0.25,12,1\n")
    assert answers[-3:-1] == [
        "error: the line gets too long in column 1",
        "error: no value up to column 2001",
    ]
    assert answers[-1:] == model.predict([[0.25, 12, 1, 0, 0]]).labels.tolist()


def test_rvhd_run_answers_each_line_before_the_next_is_sent(plain, tmp_path):
    model, program = plain
    (tmp_path / "m.elf").write_bytes(elf_bytes(program))
    command = [sys.executable, "-m", "rvhd", "run", tmp_path / "m.elf"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdin.write(b"0.5,20,0,1,0\n")
        run.stdin.flush()
        assert run.stdout.readline().decode().split() == [
            *model.predict([[0.5, 20, 0, 1, 0]]).labels
        ]
    assert run.returncode == 0


def test_it_holds_no_samples(plain):
    with pytest.raises(RvhdError, match="holds none of its own"):
        export_program(plain[0], [[0] * 5], uart=System())


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in MODELS.glob("*.rvhd")))
def test_every_kind_of_model_answers_as_it_predicts(name):
    model = Model.load(MODELS / name)
    x = load_samples(MODELS / "probe.csv", model.schema).x[:40]
    cells = [line.split(",") for line in (MODELS / "probe.csv").read_text().splitlines()[1:41]]
    text = "".join(f"{east},{north},{soil}\n" for soil, north, east in cells)
    answers, machine = serve(export_program(model, uart=System()), text)
    assert answers == model.predict(x).labels.tolist()
    assert last_sample(machine, model.rows(x)) == model.rows(x)[-1].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("features", "dim", "scalar"), [(617, 4096, False), (617, 4096, True), (9, 2100, True)]
)
def test_a_long_binary_model_is_right_and_fits_48_kib(features, dim, scalar):
    """The first two have ISOLET's shape, in which half of the features span the same range."""
    generator = np.random.default_rng(0)
    y = np.arange(130) % 26
    x = generator.normal(size=(26, features))[y] + generator.normal(size=(130, features))
    model = Model.of(train(Dataset.from_arrays(x, y, x, y), Settings(dim=dim, bits=1, epochs=1)))
    scaling = model.classifier.scaling
    scaling.low[::2], scaling.high[50:] = -9, 9
    x, text = x[:6] + generator.normal(size=(6, features)) * 3, io.BytesIO()
    np.savetxt(text, x, delimiter=",")
    program = export_program(model, uart=System(), scalar=scalar)
    answers, machine = serve(program, text.getvalue())
    assert answers == model.predict(x).labels.astype(str).tolist()
    assert last_sample(machine, model.rows(x)) == model.rows(x)[-1].tolist()
    for image in (program, export_program(model, scratch=False)):
        assert len(elf_bytes(image)) <= 48 << 10
        assert flattened(image).segments[0].size <= 48 << 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bits", "dim", "encoder"),
    [(1, 77, "gaussian"), (2, 333, "hadamard"), (4, 1100, "hadamard"), (8, 41, "hadamard")],
)
def test_the_compact_routines_agree_with_the_reference_on_noise(bits, dim, encoder):
    """On noise the classes' scores lie close together, so any wrong element shows."""
    x, y = np.random.default_rng(1).normal(size=(60, 5)), np.arange(60) % 6
    settings = Settings(dim=dim, bits=bits, epochs=0, encoder=encoder, bandwidth=2)
    model = Model.of(train(Dataset.from_arrays(x, y, x, y), settings))
    text = io.BytesIO()
    np.savetxt(text, -x, delimiter=",")
    answers, _ = serve(export_program(model, uart=System(), scalar=True), text.getvalue())
    assert answers == model.predict(-x).labels.astype(str).tolist()
