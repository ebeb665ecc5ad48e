"""Windows's Python under Wine, against this host. `.ci/windows-python` sets it up."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rvhd.cache import package_digest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
FILES = {
    "spin.s": "li a0, 33\nli a7, 11\necall\nli a7, 12\necall\nloop: addi t0, t0, 1\nj loop\n",
    "chatter.s": "loop: li a0, 33\nli a7, 11\necall\nj loop\n",
    "größe.s": """
        .data
name:   .string "größe.txt"
line:   .space 32
        .text
        la a0, line         # µ: a line of input goes to a file, and to the output
        li a1, 32
        li a7, 8
        ecall
        li a7, 4
        ecall
        la a0, name
        li a1, 1
        li a7, 1024
        ecall
        la a1, line
        li a2, 32
        li a7, 64
        ecall
        li t0, 3000000
loop:   addi t0, t0, -1
        sw t0, 0(a1)
        bnez t0, loop
        lw a0, 0(zero)
""",
    "wide.py": """
from rvhd.isa import Extension, quotient

wide = Extension("Xwide")


@wide.instruction("divwide rd, rs1, rs2")
def divwide(x):
    x.rd = quotient(x.rs1.zext(64) << 20, x.rs2.zext(64))[:32]
""",
    "wide.s": "li a0, 1000\nli a1, 7\ndivwide a0, a0, a1\nli a7, 1\necall\n",
    "rows.csv": "höhe,b,label\r\n"
    + "".join(f"{n % 7 + n % 2 * 5},{n * 3 % 11},{'äö'[n % 2]}\r\n" for n in range(80)),
}
SESSIONS = {
    "assemble": [
        "asm matvec.s -o matvec.hex",
        "run matvec.s --json costs.json --trace-file trace.txt --html page.html --pipeline",
        "run matvec.s --engine translator --energy counts --check --flash 2 --icache 1K",
    ],
    "files": [
        "run größe.s --folder .",
        "run größe.s --folder .",
        "asm wide.s --ext wide.py -o wide.elf",
        "run wide.elf --ext wide.py",
    ],
    "learn": [
        "train rows.csv --dim 512 --epochs 2 --save model.npz --html page.html",
        "predict model.npz rows.csv",
    ],
}


@pytest.fixture(scope="module")
def windows(tool, tmp_path_factory):
    """Starts Windows's Python with these arguments."""
    python, cache = tool("windows-python"), tmp_path_factory.mktemp("cache")
    environment = os.environ | {"RVHD_CACHE_DIR": f"Z:{cache}"}
    environment["PYTHONPATH"] = f"Z:{HERE};Z:{HERE}/wine;Z:{HERE.parent}"

    def start(*arguments, cwd):
        return subprocess.Popen([python, *arguments], cwd=cwd, env=environment, **PIPES)

    asking = start("-c", "import rvhd.cache; print(rvhd.cache.package_digest())", cwd=cache)
    output, errors, _ = finished(asking)
    assert output.decode().strip() == package_digest(), f"run .ci/windows-python again {errors}"
    return start


def here(*arguments, cwd):
    return subprocess.Popen([sys.executable, *arguments], cwd=cwd, **PIPES)


def finished(process, typed=b""):
    with process:
        try:
            return *process.communicate(typed, timeout=600), process.returncode
        finally:
            process.kill()


def with_slashes(data):
    """Pages name the bundled kernels' files."""
    return re.sub(rb"kernels[\\\w]+", lambda name: name[0].replace(b"\\", b"/"), data)


def lay_out(folder):
    folder.mkdir()
    shutil.copy(ROOT / "kernels/matvec.s", folder)
    for name, text in FILES.items():
        (folder / name).write_bytes(text.encode())
    return folder


@pytest.mark.parametrize("session", SESSIONS)
def test_commands_print_and_write_the_same_bytes(session, windows, tmp_path):
    def transcript(start, folder):
        results = {}
        for number, command in enumerate(SESSIONS[session]):
            process = start("-m", "rvhd", *command.split(), cwd=folder)
            output, errors, status = finished(process, "ä\x1a\r\n".encode())
            assert b"Traceback" not in errors, errors.decode()
            results[number] = re.sub(rb"simulated in .*", b"", output), errors, status
        # An ELF file records its folder, and an archive its system.
        written = [p for p in folder.glob("*.*") if p.suffix not in (".elf", ".npz")]
        return results | {path.name: with_slashes(path.read_bytes()) for path in written}

    expected = transcript(here, lay_out(tmp_path / "here"))
    assert expected[len(SESSIONS[session]) - 1][0]
    found = transcript(windows, lay_out(tmp_path / "windows"))
    assert found.keys() == expected.keys()
    for key in expected:
        assert found[key] == expected[key], key


def test_file_calls_give_the_same_results_and_errors(windows, tmp_path):
    script = (HERE / "file_calls.py").read_text()
    expected, _, status = finished(here("-c", script, cwd=tmp_path))
    assert status == 0 and b"errno 39" in expected and b"errno 36" in expected
    output, errors, _ = finished(windows("-m", "file_calls", cwd=tmp_path))
    assert output.splitlines() == expected.splitlines(), errors.decode()


def test_a_link_leads_nowhere_outside_the_folder(windows, tmp_path):
    folder = lay_out(tmp_path / "box")
    (tmp_path / "secret").write_text("secret")
    (folder / "größe.txt").symlink_to("../secret")
    process = windows("-m", "rvhd", "run", "größe.s", "--folder", ".", cwd=folder)
    assert b"outside its folder" in finished(process, b"leak\n")[1]
    assert (tmp_path / "secret").read_text() == "secret"


def test_ctrl_c_ends_a_run_with_its_report(windows, tmp_path):
    folder = lay_out(tmp_path / "box")
    process = windows("-m", "rvhd", "run", "spin.s", cwd=folder)
    assert process.stdout.read(1) == b"!"
    process.send_signal(signal.SIGINT)  # which Wine passes on as the console's Ctrl-C
    _, errors, status = finished(process, b"a\n")
    assert status == 130 and b"cycles" in errors


def test_a_closed_pipe_ends_a_run_quietly(windows, tmp_path):
    process = windows("-m", "rvhd", "run", "chatter.s", cwd=lay_out(tmp_path / "box"))
    assert process.stdout.read(1) == b"!"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_debugger_runs_the_program(windows, tmp_path):
    process = windows("-m", "rvhd", "run", "matvec.s", "--gdb", "0", cwd=lay_out(tmp_path / "box"))
    port = int(re.search(rb":(\d+)", process.stderr.readline())[1])
    with socket.create_connection(("127.0.0.1", port)) as debugger:
        debugger.sendall(b"$D#44")
        output, _, status = finished(process)
    assert (output.split(), status) == ([b"13", b"20", b"11"], 0)


def test_what_only_windows_does(windows, tmp_path):
    (tmp_path / "shared/code").mkdir(parents=True)
    (tmp_path / "shared/code").chmod(0o777)
    options = [
        "-q",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:faulthandler",
        "--basetemp=temporary",
        "--tb=short",
    ]
    process = windows("-m", "pytest", *options, f"Z:{HERE}/on_windows.py", cwd=tmp_path)
    output, errors, status = finished(process)
    assert status == 0, (output + errors).decode(errors="replace")
