"""Runs the examples in the README and the docs.

A `python` block is executed; a page's blocks share their names. In a `console` block, each `$` line
is run, and the lines under it must appear in its output in order, with `...` for anything. A block
with `title="name"` is first saved under that name.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", ROOT / "examples/README.md"]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
SYSTEM_TOOLS = re.compile(r"\b(riscv64-unknown-elf-\w+|iverilog|verilator|yosys|qemu-riscv32) ")


def check_session(session, tool):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session, re.M):
        for name in SYSTEM_TOOLS.findall(command):
            tool(name)
        result = subprocess.run(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert "Traceback" not in result.stdout, result.stdout
        assert shown.strip() or result.returncode == 0, f"$ {command}\n{result.stdout}"
        position = 0
        for line in filter(None, map(str.strip, shown.splitlines())):
            parts = (r"[ \t]+".join(map(re.escape, part.split())) for part in line.split("..."))
            found = re.compile(".*?".join(parts)).search(result.stdout, position)
            assert found, f"$ {command}\ndoes not print: {line}\nbut:\n{result.stdout}"
            position = found.end()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, tool):
    for folder in ("kernels", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    names = {"__name__": "example"}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            check_session(text, tool)


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("name", ["glossary.md", "reading-the-code.md"])
def test_the_files_and_names_that_a_guide_mentions_exist(name):
    """A name must stand in one of the files that its section, or its row of a table, mentions."""
    prose = BLOCK.sub("", (ROOT / "docs" / name).read_text())
    for part in re.split(r"^(?:## |\|)", prose, flags=re.M):
        quoted = re.findall(r"`([\w./-]+)`", part)
        paths = [ROOT / text for text in quoted if "/" in text]
        assert [path for path in paths if not path.exists()] == []
        code = " ".join(path.read_text() for path in paths if path.is_file())
        names = ".".join(text for text in quoted if "/" not in text and not text.startswith("-"))
        assert set(re.findall(r"\w+", names)) - set(re.findall(r"\w+", code)) == set(), part
