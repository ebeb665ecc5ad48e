"""`rvhd run`, as a process."""

import json
import re
import resource
import signal
import subprocess
import sys
from functools import partial

import pytest

RVHD = [sys.executable, "-m", "rvhd", "run"]
PROGRAM = """\
        .data
value:  .word -7
        .text
main:   lw a0, value
        call twice
        sh a0, -3(sp)
        li a7, 1
        ecall
        li a0, 3
        li a7, 93
        ecall
twice:  add a0, a0, a0
        ret
"""
# Says that it has started by a read from stdin, which flushes its output.
ENDLESS = "li a0, 10; li a7, 11; ecall; li a7, 12; ecall\n{}\n1: {}\nj 1b\n"


@pytest.fixture
def run(tmp_path):
    def go(source, *options):
        (tmp_path / "p.s").write_text(source)
        return subprocess.run(
            [*RVHD, "p.s", *options], cwd=tmp_path, capture_output=True, text=True
        )

    return go


def test_output_status_and_breakdowns_that_sum_to_the_totals(run, tmp_path):
    result = run(PROGRAM, "--json", "out.json", "--by", "function")
    assert (result.stdout, result.returncode) == ("-14", 3)
    assert re.search(r"twice +2 +4 ", result.stderr)
    assert re.search(r"pipeline core, no hypervector unit, .* V, .* MHz, .* SRAM", result.stderr)
    costs = json.loads((tmp_path / "out.json").read_text())
    assert (costs["instructions"], costs["exit_code"]) == (12, 3)
    assert costs["by_line"]["p.s:5"]["count"] == 2
    for table in ("by_instruction", "by_function", "by_line"):
        for key in ("cycles", "delay_ns", "energy_pj"):
            assert sum(row[key] for row in costs[table].values()) == pytest.approx(costs[key])


def test_the_text_trace_shows_effects_and_stalls(run):
    lines = run(PROGRAM, "--trace", "-q").stderr.splitlines()
    assert len(lines) == 1 + 12
    assert re.fullmatch(
        r" +1  00010004  lw a0, .* a0 = 0xfffffff9 \(-7\) from mem\[0x\w+\]", lines[2]
    )
    assert re.search(r"jalr .* \+2 taken +ra = 0x00010010 \(65552\) pc = 0x00010028", lines[4])
    assert re.search(r"sh a0, -3\(sp\) +[\d.]+ +mem\[0x\w+\] = 0xfff2", lines[7])


def test_the_jsonl_trace_sums_to_the_report(run, tmp_path):
    trace = "--trace-format", "jsonl", "--trace-file", "t.jsonl"
    run(PROGRAM, *trace, "--json", "out.json", "--energy", "counts")
    records = [json.loads(line) for line in (tmp_path / "t.jsonl").read_text().splitlines()]
    costs = json.loads((tmp_path / "out.json").read_text())
    assert records[-1]["cycle"] + records[-1]["cycles"] == costs["cycles"]
    assert sum(record["energy_pj"] for record in records) == pytest.approx(costs["energy_pj"], 1e-3)
    assert records[1]["load"]["value"] == records[1]["registers"]["a0"] == 2**32 - 7


def test_the_spike_trace_has_spikes_layout(run):
    source = "li t0, 5\nsb t0, 0(sp)\nlw a0, 0(sp)\ncsrw mscratch, a0\nnop\n"
    lines = run(source, "--trace-format", "spike", "-q").stderr.splitlines()
    assert lines == [
        "core   0: 3 0x00010000 (0x00500293) x5  0x00000005",
        "core   0: 3 0x00010004 (0x00510023) mem 0x7fffdff0 0x05",
        "core   0: 3 0x00010008 (0x00012503) x10 0x00000005 mem 0x7fffdff0",
        "core   0: 3 0x0001000c (0x34051073) c832_mscratch 0x00000005",
        "core   0: 3 0x00010010 (0x00000013)",
    ]


def test_a_limit_stops_a_loop_and_still_reports(run):
    result = run("1: addi t0, t0, 1\nj 1b\n", "--max-instructions", "123456789")
    assert result.returncode == 124
    assert "123,456,789 instructions, 246,913,577 cycles" in result.stderr
    assert "p.s:2: stopped at the instruction limit" in result.stderr


@pytest.mark.parametrize(
    ("setup", "body", "options"),
    [
        ("", "addi t0, t0, 1", []),
        ("", "addi t0, t0, 1", ["--trace-file", "/dev/null"]),
        ("li t0, 1 << 23; hv.length x0, t0; li t1, 0x7e000000", "hv.dot.h t0, t1, t1", []),
    ],
)
def test_ctrl_c_stops_any_loop_and_still_reports(tmp_path, setup, body, options):
    (tmp_path / "p.s").write_text(ENDLESS.format(setup, body))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell's background job ignores SIGINT, and would pass that on.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*RVHD, "p.s", *options]
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=heeding, **pipes) as process:
        process.stdout.readline()
        process.stdin.write(b"\n")
        process.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.4)
        process.send_signal(signal.SIGINT)
        report = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 130
    assert re.search(r"[\d,]+ instructions, .*interrupted", report, re.DOTALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--json", "p.s"], "is an input"),
        (["--trace-file", "absent/t.txt"], "cannot write"),
        (["--core", "dual"], "unknown core 'dual'"),
        (["--core", "p.s"], "not a TOML file"),
    ],
)
def test_bad_options_exit_1_and_leave_no_file(run, tmp_path, options, message):
    result = run(PROGRAM, *options)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["p.s"]
    assert (tmp_path / "p.s").read_text() == PROGRAM


def test_a_failed_write_names_its_own_file_among_several(tmp_path):
    (tmp_path / "p.s").write_text("li t0, 100000\n1: addi t0, t0, -1\nbnez t0, 1b\n")
    outputs = ["--trace-file", "trace.txt", "--json", "report.json", "--html", "report.html"]
    result = subprocess.run(
        [sys.executable, "-m", "rvhd", "run", "p.s", *outputs],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)),
    )
    assert (result.returncode, result.stderr) == (1, "trace.txt: cannot write: File too large\n")
    assert [path.name for path in tmp_path.iterdir()] == ["p.s"]
