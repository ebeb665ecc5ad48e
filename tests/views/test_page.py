"""The pages, as headless Chromium shows them."""

import io
import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from rvhd.learn import Dataset, Settings, train
from rvhd.program import Symbol
from rvhd.simulator import Host, Machine, load_program
from rvhd.text import energy
from rvhd.views import listings
from rvhd.views.page import profile, run_page
from rvhd.views.training_page import training_page

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP = "</script></title></td><img src=x onerror=\"document.title='ran'\">&amp;'"


@pytest.fixture(scope="module")
def tab(tool):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=FLAGS.split())
        yield browser.new_page()
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page from a file. It may log no error, and ask for nothing else."""
    trouble, path = [], tmp_path / "page.html"

    def note(event):
        if getattr(event, "url", None) != path.as_uri():
            trouble.append(event)

    def open_page(html, width=1280):
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(path.as_uri())
        return tab

    for event in ("console", "pageerror", "request"):
        tab.on(event, note)
    yield open_page
    for event in ("console", "pageerror", "request"):
        tab.remove_listener(event, note)
    assert trouble == []


def column(tab, table, number):
    return tab.locator(f"{table} tbody td:nth-child({number})").all_text_contents()


def total(cells):
    return sum(int(cell.replace(",", "") or 0) for cell in cells)


def machine_for(*paths):
    return Machine(load_program(*paths), host=Host(stdout=io.BytesIO()))


def test_every_table_adds_up_to_the_run(start, show):
    machine = start("hazards")
    tab = show(profile(machine).html)
    assert tab.locator("dd.cycles").inner_text() == f"{machine.cycles:,}"
    for table in ("#by-unit", "#by-instruction", "#by-function"):
        assert total(column(tab, table, 2)) == machine.instructions
        assert total(column(tab, table, 4)) == machine.cycles
    assert total(column(tab, ".listing", 2)) == machine.cycles
    causes = [text.split()[0] for text in tab.locator("#stalls td:nth-child(2)").all_inner_texts()]
    stalls = dict(zip(causes, column(tab, "#stalls", 3), strict=True))
    assert total(stalls.values()) == machine.cycles
    assert (stalls["Divides"], stalls["Load-use"], stalls["Traps"]) == ("33", "4", "3")
    shares = [float(cell.strip("<>%")) for cell in column(tab, "#energy", 4)]
    assert sum(shares) == pytest.approx(100, abs=0.4)


def test_sorting_zooming_paging_and_links(start, show):
    tab = show(profile(start("calls")).html)
    tab.locator("#by-instruction").get_by_text("Count").click()
    counts = [int(cell) for cell in column(tab, "#by-instruction", 2)]
    assert counts == sorted(counts, reverse=True)

    def width(name):
        return tab.locator(".flame button", has_text=name).first.bounding_box()["width"]

    by_cycles = width("apply")
    tab.get_by_label("Energy").check()
    assert width("whole run") / 2 > width("apply") != by_cycles
    tab.locator(".flame button", has_text="apply").click()
    assert width("apply") == width("whole run")

    tab.get_by_text("Later").click()
    assert [sheet.is_visible() for sheet in tab.locator(".sheet").all()[:3]] == [False, True, False]
    tab.locator("#by-function").get_by_text("leaf").click()
    assert "leaf:   addi  a0, a0, 1" in tab.locator(".chosen").inner_text()


def test_a_machine_that_has_run_gets_a_chart_of_own_costs(start, show):
    assert "Every call was followed" in profile(start("calls")).html
    machine = start("calls")
    machine.run()
    tab = show(run_page(machine).html, width=360)
    assert "Calls were not followed" in tab.locator("#calls .note").inner_text()
    assert tab.locator(".flame .callees .callees").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_source_file_names_and_labels_stay_text(show, tmp_path):
    path = tmp_path / "<img src=x>&.s"
    label = "<b>x&amp;</b>"
    path.write_bytes(
        f"jal f\nf: nop # {MARKUP}\nlw a0, 0(zero) # {MARKUP} \x1b\u202e".encode() + b"\xff"
    )
    program = replace(load_program(path), symbols=[Symbol(label, 0x10004)])
    machine = Machine(program)
    page = profile(machine)
    tab = show(page.html)
    assert tab.title() == f"{path} · rvhd" and not tab.locator("main img, main b").count()
    assert label in column(tab, "#by-function", 1)
    assert column(tab, ".listing", 6)[2] == f"lw a0, 0(zero) # {MARKUP} \\x1b\\u202e\ufffd"
    assert MARKUP in tab.locator("header .alert").inner_text()

    tab = show(page._repr_html_() + machine.report()._repr_html_())
    assert label in tab.locator("td").all_text_contents() and not tab.locator("b").count()
    assert tab.frame_locator("iframe").locator("h1").inner_text() == str(path)


def test_a_training_page(show):
    labels = np.array([MARKUP, "b", "c"] * 20)
    samples = np.random.default_rng(0).normal(np.arange(60)[:, None] % 3, 1.5, (60, 4))
    data = Dataset.from_arrays(samples[:30], labels[:30], samples[30:], [*labels[31:], "new"])
    machines, settings = [], Settings(dim=256, epochs=3, bandwidth=1)
    result = train(data, settings, curve=True, on_machine=machines.append)
    assert result.run.curve[-1].accuracy == result.accuracy
    assert result.run.total.cycles == train(data, settings, check=False).run.total.cycles

    tab = show(training_page(result, *machines).html + result._repr_html_())
    assert tab.locator("dd.energy").inner_text() == energy(result.run.total.energy_pj)
    assert tab.locator("#accuracy circle").count() == tab.locator("#updates circle").count() == 4
    names = tab.locator(".confusion tbody th:first-child").all_text_contents()
    assert names == [MARKUP, "b", "c", "(not trained)"] and not tab.locator("img").count()
    cells = [int(cell or 0) for cell in tab.locator(".confusion td").all_text_contents()]
    truth = [*labels[31:], "(not trained)"]
    pairs = list(zip(truth, result.predictions, strict=True))
    assert cells == [pairs.count((true, given)) for true in names for given in names[:3]]


def test_a_long_program_shows_its_costliest_lines(start, monkeypatch):
    monkeypatch.setattr(listings, "MAX_LINES", 10)
    machine = start("nop\n" * 50 + "div a0, a0, a0\n" + "nop\n" * 50)
    machine.run()
    (listing,) = listings.Listings(machine.report()).listings
    assert set(range(48, 55)) <= listing.shown and len(listing.shown) <= 10
    assert "only its costliest lines" in run_page(machine).html


def test_a_machine_that_has_not_run(start):
    assert "<dd>0</dd>" in profile(start("nop"), max_instructions=0).html


def test_an_elf_file_brings_only_source_from_nearby(tool, tmp_path, monkeypatch):
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    names = ["near.c", "notes.txt", "../far.c", "link.c"]
    for name in names[:3]:
        (work / name).write_text(f"text of {name}\n")
    (work / "link.c").symlink_to("../far.c")
    lines = "".join(f'.file {n} "{name}"\n.loc {n} 1\nnop\n' for n, name in enumerate(names, 1))
    (work / "a.s").write_text(f".globl _start\n_start:\n{lines}li a7, 93\necall\n")
    build = [tool("riscv64-unknown-elf-gcc"), "-march=rv32im", "-mabi=ilp32", "-nostdlib", "a.s"]
    subprocess.run([*build, "-o", "a.elf"], check=True)
    subprocess.run([*build, "-s", "-o", "stripped.elf"], check=True)

    html = profile(machine_for("a.elf")).html
    assert [name for name in names if f"text of {name}" in html] == ["near.c"]
    assert "# notes.txt:1" in html and "newer than the program" not in html
    os.utime("a.elf", (0, 0))
    assert "newer than the program" in profile(machine_for("a.elf")).html
    assert "addi a7, zero, 93" in profile(machine_for("stripped.elf")).html
