"""Bundled kernels come from the cache, and are just what the assembler would make."""

import re
from dataclasses import fields

from rvhd import assemble
from rvhd.learn import Hardware
from rvhd.learn.guest import kernel_path, kernel_program


def test_a_cached_kernel_is_the_assembled_one():
    cached = kernel_program("onlinehd.s", Hardware(), OMIT_WIDE=1)
    fresh = assemble(kernel_path("onlinehd.s"), defines={"OMIT_WIDE": 1})
    assert cached.dialect is fresh.dialect
    assert cached.image_digest != kernel_program("onlinehd.s", Hardware()).image_digest
    for field in fields(fresh):
        ours, theirs = getattr(cached, field.name), getattr(fresh, field.name)
        assert list(ours()) == list(theirs()) if callable(theirs) else ours == theirs, field.name


def test_no_kernel_includes_a_file_that_the_working_folder_could_replace():
    files = [path for path in kernel_path("").rglob("*") if path.suffix in (".s", ".inc")]
    included = [
        path.parent / name
        for path in files
        for name in re.findall(r'^\s*\.include\s+"([^"\\]+)"', path.read_text(), re.MULTILINE)
    ]
    assert included and [path for path in included if not path.exists()] == []
