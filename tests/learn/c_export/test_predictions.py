"""The C against `rvhd predict`, which runs the kernels."""

import re
import unicodedata
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rvhd.learn import Model, Settings, load_samples
from rvhd.learn.c_export import export_c
from rvhd.learn.c_export.parts import PLANS
from rvhd.learn.classifier import KINDS
from rvhd.learn.data.logs import window_of
from rvhd.learn.data.spans import plain_text
from rvhd.learn.neural.architecture import Architecture, Layer
from rvhd.learn.neural.model import Network
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.learn.onlinehd.model import OnlineHDModel
from rvhd.learn.scaling import Scaling
from rvhd.learn.sequences.model import TextClassifier, WindowClassifier
from rvhd.learn.sequences.settings import TextSettings, WindowSettings

MODELS = Path(__file__).parents[1] / "models"
CLASSES = np.arange(11)
slow = pytest.mark.slow


def random_scaling(features, random, **fields):
    low = random.normal(0, 10, features)
    weight = random.uniform(1, 4, features) / np.sqrt(features)
    high = low + random.uniform(0.1, 30, features)
    return Scaling("range", low, high, random.uniform(0.3, 0.7, features), weight, **fields)


def as_model(classifier):
    scaling = classifier.scaling
    return Model(classifier, 0.7 * scaling.low + 0.3 * scaling.high, classifier.plain_schema())


def random_counters(settings, largest=3000):
    """Random classes all score alike, so any slip changes predictions."""
    counters = np.random.default_rng(0).integers(-largest, largest, (len(CLASSES), settings.dim))
    counters[-1] = counters[2]  # a tie, which the first wins
    return counters.astype(np.int32 if settings.bits == 32 else np.int16)


def onlinehd(features, largest=3000, bandwidth=2.0, **settings):
    settings, random = Settings(**settings), np.random.default_rng(features)
    scaling = random_scaling(features, random, bandwidth=bandwidth, encoder=settings.encoder)
    return as_model(OnlineHDModel(settings, scaling, CLASSES, random_counters(settings, largest)))


def windows(channels, length, **settings):
    settings = WindowSettings(**settings)
    scaling = random_scaling(channels, np.random.default_rng(0), encoder="record")
    weight = np.full(channels, float(settings.levels))
    scaling = replace(scaling, centre=np.zeros(channels), weight=weight)
    counters = random_counters(settings)
    return as_model(WindowClassifier(settings, scaling, CLASSES, counters, window_of(length)))


def text(**settings):
    untrained = TextClassifier.untrained(
        SimpleNamespace(classes=CLASSES), TextSettings(**settings), None
    )
    return as_model(replace(untrained, counters=random_counters(untrained.settings)))


def network(features, **settings):
    settings, random = NetworkSettings(**settings), np.random.default_rng(features)
    layers = tuple(
        Layer(
            random.integers(-32768, 32768, shape).astype(np.int16),
            random.integers(-999, 999, shape[0]).astype(np.int32),
        )
        for shape in Architecture(settings, features, len(CLASSES), 7).shapes
    )
    return as_model(Network(settings, random_scaling(features, random), CLASSES, 7, layers))


CASES = {
    "binary": lambda: onlinehd(5, dim=1061, bits=1),
    "2-bit": lambda: onlinehd(70, dim=1100, bits=2),
    "race": lambda: onlinehd(3, dim=3333),
    "4-bit": lambda: onlinehd(260, dim=777, bits=4, exhaustive=True),
    "8-bit": lambda: onlinehd(1, dim=300, bits=8, method="naive-single"),
    "16-bit": lambda: onlinehd(130, dim=1025, bits=16, largest=32767),
    "32-bit": lambda: onlinehd(9, dim=515, bits=32, largest=2**29 - 1),
    "gaussian": lambda: onlinehd(17, dim=1091, encoder="gaussian", bandwidth=20.0),
    "relu": lambda: network(33, hidden=21),
    "sigmoid": lambda: network(130, hidden=9, activation="sigmoid"),
    "linear": lambda: network(7, hidden=0),
    "windows": lambda: windows(4, 7, dim=1100),
    "text": lambda: text(dim=333, bits=1, ngram=4),
    "one channel": lambda: windows(1, 16, dim=64, bits=2, ngram=1, levels=256),
    "many channels": lambda: windows(33, 5, dim=95, bits=16, ngram=5, levels=2),
    "text race": lambda: text(dim=2080),
    "wide": lambda: onlinehd(600, dim=2500),
    "wider": lambda: onlinehd(1100, dim=5000),
    "widest": lambda: onlinehd(4100, dim=8200, bits=1),
    "one dimension": lambda: onlinehd(2, dim=1, bits=8),
    "binary gaussian": lambda: onlinehd(140, dim=31, bits=1, encoder="gaussian"),
}
#: These fit an AVR's 8 KiB of RAM, and between them use every file of C.
SMALL = [*CASES][:13]
TEXTS = [
    "",
    " \t",
    "a",
    "Über  ALLES\n",
    " ΟΔΟΣ οδός",
    "Привет,\u00a0ЛЮДИ",
    "İstanbul",
    "猫\u3000😀",
]
TEXTS += ["nul\0inside", "𐐀Ǆǅẞ", "x\x1cy\x85z", *(f"Text number {n**5}" for n in range(12))]


def samples_for(model, count=40, dtype=np.float32):
    """Some of their values lie beyond the range, are missing, or are huge."""
    scaling, random = model.classifier.scaling, np.random.default_rng(0)
    shape = count, len(scaling.low)
    x = scaling.low + random.uniform(-0.1, 1.1, shape) * (scaling.high - scaling.low)
    odd = random.choice([np.nan, -np.nan, 3e38, -3e38, 0.0, -0.0, 1e-42], shape)
    return np.where(random.random(shape) < 0.05, odd, x).astype(dtype)


@cache
def case(name):
    model = CASES[name]()
    if isinstance(model.classifier, TextClassifier):
        x = TEXTS
    else:
        rows, channels = model.schema.window.length if model.schema.window else 1, len(model.fill)
        count = min(40, max(6, 4000 // (rows * channels)))
        x = samples_for(model, count * rows).reshape(count, rows, channels)
    return model, x, model.predict(x).labels.tolist()


def test_every_kind_of_model_can_be_exported():
    assert PLANS.keys() == KINDS.keys()


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("host", "race"),
        ("cortex_m", "binary"),
        ("xhd", "relu"),
        *(pytest.param("host", name, marks=slow) for name in CASES if name != "race"),
        *(pytest.param("xhd", name, marks=slow) for name in CASES if name != "relu"),
        *(pytest.param("rvhd", name, marks=slow) for name in ("binary", "32-bit", "sigmoid")),
        *(pytest.param("avr", name, marks=slow) for name in SMALL),
        *(pytest.param("cortex_m", name, marks=slow) for name in SMALL[1:]),
        *(pytest.param("big_endian", name, marks=slow) for name in SMALL),
    ],
)
def test_it_predicts_what_the_kernel_does(bench, target, name):
    model, x, expected = case(name)
    assert len(set(expected)) > 1
    assert bench.labels(target, model, x) == expected


@slow
@pytest.mark.parametrize("path", sorted(MODELS.rglob("*.rvhd")), ids=lambda path: path.name)
def test_stored_models(bench, path):
    model = Model.load(path)
    x = load_samples(path.with_name("probe.csv"), model.schema).x
    assert bench.labels("host", model, x.astype(np.float32)) == model.predict(x).labels.tolist()


@slow
@pytest.mark.parametrize("name", ["race", "gaussian", "windows", "text race"])
def test_the_unit_takes_far_fewer_cycles(bench, name):
    model, x, expected = case(name)
    assert bench.labels("rvhd", model, x) == expected
    without = bench.report
    bench.labels("xhd", model, x)
    assert not any(mnemonic.startswith("hv.") for mnemonic in without.by_instruction)
    assert bench.report.cycles < without.cycles / 3


SCALED = r"""
#include <stdio.h>
#include "model.c"
int main(void) {
    TYPE row[COLUMNS];
    while (fread(row, sizeof row, 1, stdin)) {
        SCALE(row);
        fwrite(RESULT, sizeof *RESULT, COLUMNS, stdout);
    }
}
"""


def scaled_in_c(bench, model, x, *flags):
    export_c(model, "model.c")
    Path("scaled.c").write_text(SCALED)
    x.tofile("rows")
    kind = "float" if x.dtype == np.float32 else "double"
    result = "tile" if "tile[" in Path("model.c").read_text() else "scaled"
    names = [f"-DTYPE={kind}", f"-DSCALE=scale_{kind}s", f"-DRESULT={result}", "-DRVHD_DOUBLE"]
    bench.check("gcc", *names, *flags, "scaled.c", "-o", "scaled")
    return bench.check("sh", "-c", "./scaled < rows")


def with_scaling(model, *columns, **fields):
    low, high, centre, weight = np.array(columns, float).T
    arrays = {"low": low, "high": high, "centre": centre, "weight": weight}
    scaling = replace(model.classifier.scaling, **arrays, **fields)
    return as_model(replace(model.classifier, scaling=scaling))


#: The range, centre and weight of: ties, a timestamp, a constant, and ranges beyond any float's.
AWKWARD = [(0, 1, 0.5, 2), (-3, 3, 0.5, 0.75), (1.7e9, 1.7e9 + 9000, 0.3, 1), (5, 5, 0, 1)]
AWKWARD += [(-1e300, 1e300, 0.5, 1), (0, 1e39, 0.1, 3), (1e-9, 3e-9, 0.2, 1)]


@pytest.mark.parametrize(
    ("make", "flags"),
    [
        (lambda: with_scaling(network(7, hidden=0), *AWKWARD), ["-Ofast", "-march=native"]),
        pytest.param(lambda: with_scaling(onlinehd(7, dim=8), *AWKWARD), ["-O2"], marks=slow),
        pytest.param(lambda: onlinehd(3, dim=8, encoder="gaussian", bandwidth=50), [], marks=slow),
        pytest.param(
            lambda: with_scaling(onlinehd(2, dim=8), (0, 1, 0.3, 1e13), (0, 1, 0.3, -1)),
            ["-Ofast", "-march=native"],
            marks=slow,
        ),
    ],
    ids=["ties", "wrapping", "saturating", "too steep"],
)
def test_scaling_is_exact_even_with_fast_math(bench, make, flags):
    model, random = make(), np.random.default_rng(1)
    low, high = model.classifier.scaling.low, model.classifier.scaling.high
    grid = low + (high - low) * np.linspace(0, 1, 1537)[:, None]
    doubles = np.concatenate([grid, np.nextafter(grid, 0), samples_for(model, 5000, np.float64)])
    any_bits = random.integers(0, 2**32, (5000, len(low)), np.uint32).view(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        floats = doubles.astype(np.float32)
        floats = np.concatenate([floats, np.nextafter(floats, np.inf), any_bits])
        for x in (floats, doubles):
            finite = x.astype(np.float64).clip(-1e300, 1e300)
            expected = model.rows(finite)[:, : len(low)]
            assert scaled_in_c(bench, model, x, *flags) == expected.tobytes()


STEPS = r"""
#include <stdio.h>
#include "model.c"
int main(void) {
    static char text[1 << 20];
    model_predict_text(text, fread(text, 1, sizeof text, stdin));
    fwrite(sums, sizeof sums, 1, stdout);
}
"""


@slow
def test_texts_are_folded_and_summed_as_in_python(bench):
    """The sums change with any byte of the plain text, and this many saturate them."""
    model = text(dim=32, ngram=2)
    export_c(model, "model.c")
    Path("sums.c").write_text(STEPS)
    bench.check("gcc", "-O1", "-fsanitize=address,undefined", "sums.c", "-o", "sums")
    items = model.classifier.reference().signs.items.astype(int)

    def in_c(given):
        Path("text").write_bytes(given)
        slices = np.frombuffer(bench.check("sh", "-c", "./sums < text"), np.uint32)
        bits = slices >> np.arange(32)[:, None] & 1
        return (bits @ 2 ** np.arange(16)).astype(np.int16).tolist()

    def by_formula(plain):
        steps, sums = items[list(b" %b " % plain)], np.zeros(32, int)
        for signs in 1 - 2 * (np.roll(steps[:-1], 1, axis=1) ^ steps[1:]):
            sums = np.minimum(np.maximum(sums + signs, -32768), 32767)
        return sums.tolist()

    known = [c for c in map(chr, range(0x110000)) if c.isspace() or c.upper() != c.lower()]
    near = sorted({chr(ord(c) + step) for c in known for step in (0, 1)})
    everything = unicodedata.normalize("NFC", "-".join(near))
    for given in (everything, "a" * 33000 + "b" * 900):
        assert in_c(given.encode()) == by_formula(plain_text(given))
    assert in_c(b"\xc9T\xe9 \xa0\xf0\x9f") == by_formula(b"\xc9t\xe9 \xa0\xf0\x9f")


@slow
def test_doubles_tell_apart_what_floats_cannot(bench):
    model = with_scaling(onlinehd(1, dim=256), (1.7e9, 1.7e9 + 900, 0.5, 3))
    x = samples_for(model, dtype=np.float64)
    [note] = export_c(model, "model.c").notes
    assert "column 1" in note and "model_predict_double" in note
    expected = model.predict(x).labels.tolist()
    assert bench.labels("host", model, x, "-DRVHD_DOUBLE") == expected
    assert bench.labels("host", model, x.astype(np.float32)) != expected


#: With each, the routines that it has no instructions for.
COMPILERS = {
    "clang-19 --target=thumbv7em-none-eabihf": set(),
    "clang-19 --target=thumbv6m-none-eabi": {"__aeabi_lmul"},
    "clang-19 --target=riscv32 -march=rv32imc -DRVHD_XHD": set(),
    "riscv64-unknown-elf-gcc --specs=picolibc.specs -march=rv32im -mabi=ilp32": set(),
}


@slow
@pytest.mark.parametrize("name", SMALL)
def test_it_calls_no_library_and_needs_little_stack(bench, name):
    export_c(case(name)[0], "model.c")
    for index, (compiler, allowed) in enumerate(COMPILERS.items()):
        level = ["-O2", "-Oz", "-O3", "-Os"][(index + SMALL.index(name)) % 4]
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fstack-usage"]
        bench.check(*compiler.split(), level, *strict, "-c", "model.c")
        assert set(bench.check("nm", "-uj", "model.o").decode().split()) <= allowed, compiler
        frames = re.findall(r"\t(\d+)\tstatic", Path("model.su").read_text())
        assert frames and sum(map(int, frames)) <= 512
