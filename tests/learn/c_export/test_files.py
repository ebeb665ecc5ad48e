import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.learn import Model
from rvhd.learn.c_export import c_files, export_c
from rvhd.learn.data.tables.schema import Column, Schema

ROOT = Path(__file__).parents[3]
STORED = ROOT / "tests/learn/models/softmax.rvhd"
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
AWKWARD = '"\\ ??/ ???= */ /* /*/ $prefix ${x} %s\n#error\r\t\x007 é猫\u202e😀 \\'


def export(*words):
    return CliRunner().invoke(main, ["export", *words], catch_exceptions=False)


def files():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED, "soil.rvhd")


def test_the_command_writes_both_files_and_names_no_path():
    result = export(str(Path("soil.rvhd").absolute()), "-o", str(Path("out.c").absolute()))
    assert result.exit_code == 0 and "out.h: call out_predict" in result.stderr
    header, source = Path("out.h").read_text(), Path("out.c").read_text()
    assert "int out_predict(const float *features);" in header
    assert '2  1 if "soil" is "clay", and otherwise 0' in header
    for name in (str(Path.cwd()), str(ROOT), "soil.rvhd"):
        assert name not in header + source


def test_the_format_can_be_named_instead():
    assert export("soil.rvhd", "--format", "c").exit_code == 0
    assert {*files()} == {"soil.rvhd", "soil.c", "soil.h"}
    printed = export("soil.rvhd", "--format", "c", "-o", "-").stdout
    assert printed == c_files(Model.load(STORED)).source


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model.h -o model.c", "model.h: is an input"),
        ("soil.rvhd -o linked.c", "linked.h: is an input"),
        ("soil.rvhd -o folder.c", "folder.h: cannot write"),
        ("soil.rvhd -o same.c", "same.h: is the same file as same.c"),
        ("old.c -o new.c", "old.c: "),
        ("old.h -o old.c", "is an input"),
        ("absent.rvhd -o old.c", "absent.rvhd"),
        ("soil.rvhd --format c -o model.out", "must end in .c"),
        ("soil.rvhd --format c -o old.h", "names another format"),
        ("soil.rvhd --format elf -o old.c", "names another format"),
        ("soil.rvhd digits -o old.c", "DATA does not apply to C"),
        ("soil.rvhd --lanes 64 -o old.c", "--lanes does not apply to C"),
    ],
)
def test_a_refusal_changes_nothing(words, message):
    shutil.copy(STORED, "model.h")
    shutil.copy(STORED, "old.h")
    Path("old.c").write_text("kept")
    Path("linked.h").symlink_to("soil.rvhd")
    Path("same.h").symlink_to("same.c")
    Path("folder.h").mkdir()
    before, result = files(), export(*words.split())
    assert result.exit_code == 1 and message in result.stderr
    assert files() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["model.c", "model.h"])
def test_if_one_file_cannot_be_finished_neither_appears(name):
    Path(name).symlink_to("/dev/full")
    result = export("soil.rvhd", "-o", "model.c")
    assert result.exit_code == 1 and f"{name}: cannot write" in result.stderr
    assert {*files()} == {"soil.rvhd", name}


@pytest.mark.parametrize(
    ("stem", "prefix"),
    [
        ("Soil_2", "Soil_2"),
        ("my-model v1.2", "my_model_v1_2"),
        ("2fast", "model_2fast"),
        ("modèle", "modele"),
        ("模型", "u6a21u578b"),
        ('a"*/\n', "a_"),
        ("--", "model"),
    ],
)
def test_the_stem_becomes_an_identifier(stem, prefix):
    assert c_files(Model.load(STORED), stem).function == f"{prefix}_predict"


TWO_MODELS = r"""
#include <stdio.h>
#include "odd one.h"
#include "plain.h"
#include "plain.h"
int main() {
    float features[PLAIN_FEATURES] = {1, 0, 0, 20, 0.5f};
    for (int i = 0; i < ODD_ONE_CLASSES; i++)
        fwrite(odd_one_labels[i], 1, odd_one_label_lengths[i] + 1, stdout);
    printf("%d %s", odd_one_predict(features), plain_labels[plain_predict(features)]);
}
"""


def test_text_stays_text_and_two_models_link_into_cpp(bench):
    plain, labels = Model.load(STORED), [AWKWARD, "", "long'" * 900]
    columns = [Column(AWKWARD, "category", "", (AWKWARD, "*", "/")), Column("*", "number", AWKWARD)]
    schema = Schema((*columns, Column("??", "number"), Column("y", "label")))
    odd = Model(replace(plain.classifier, classes=np.array(labels)), plain.fill, schema)
    export_c(odd, "odd one.c")
    export_c(plain, "plain.c")
    Path("main.cpp").write_text(TWO_MODELS)
    bench.check("gcc", "-std=c99", *STRICT, "-c", "odd one.c")
    bench.check("g++", "-std=c++11", *STRICT, "main.cpp", "plain.c", "odd one.o", "-o", "program")
    [label] = plain.predict([[1, 0, 0, 20, 0.5]]).labels
    expected = "\0".join([*labels, f"{plain.classes.tolist().index(label)} {label}"])
    assert bench.check("./program") == expected.encode()


def test_labels_that_are_numbers_read_as_predict_prints_them():
    plain = Model.load(STORED)
    model = replace(plain, classifier=replace(plain.classifier, classes=np.array([-1, 0.5, 2])))
    for text in ("-1.0", "0.5", "2.0"):
        assert f"    {json.dumps(text)},\n" in c_files(model).source
