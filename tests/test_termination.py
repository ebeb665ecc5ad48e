"""A process that is told to end leaves no draft, folder or tool behind, and dies of the signal."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rvhd.files import replacing

TRACE = ["-m", "rvhd", "run", "spin.s", "--trace-file", "out/trace.txt", "--json", "out/old.json"]
TOOL = """
from rvhd.tools import run_tool, temporary_folder
# More than a pipe holds, so the script goes on only once `run_tool` is reading.
script = "head -c 2000000 /dev/zero; mktemp; cd ../..; sleep 100 & echo $! > new; mv new pid; wait"
with temporary_folder() as folder:
    run_tool(["sh", "-c", script], folder)
"""
NATIVE_CALL = """
import hashlib
from rvhd import files, termination
termination._GRACE_SECONDS = 0.1
termination.unwind_on_signals()
with files.replacing("out/new") as stream:
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2_000_000_000)
"""
FORKED_WORKER = """
import multiprocessing, time
from rvhd.files import replacing
with replacing("out/new"):
    with multiprocessing.get_context("fork").Pool(1) as pool:  # its exit sends SIGTERM
        pool.apply(time.sleep, [0])
        pool.apply_async(time.sleep, [100])
        time.sleep(0.1)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    Path("spin.s").write_text("1: addi a0, a0, 1\nj 1b\n")
    environment, processes = os.environ | {"TMPDIR": str(tmp_path / "out")}, []

    def start(*arguments, **options):
        processes.append(subprocess.Popen([sys.executable, *arguments], env=environment, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_tracing():
    return any(draft.stat().st_size for draft in Path("out").glob(".trace*"))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_command_leaves_its_outputs_as_they_were(start, number):
    Path("out/old.json").write_text("old")
    before = signal.signal(number, signal.SIG_DFL)  # the tests themselves may run under nohup
    process = start(*TRACE, stderr=subprocess.PIPE)
    signal.signal(number, before)
    wait_until(is_tracing)
    process.send_signal(number)
    process.send_signal(number)
    assert (process.communicate(timeout=20)[1], process.returncode) == (b"", -number)
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"old.json": "old"}


def test_an_ignored_signal_stays_ignored(start):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    process = start(*TRACE)
    signal.signal(signal.SIGHUP, before)
    wait_until(is_tracing)
    process.send_signal(signal.SIGHUP)
    process.terminate()
    assert process.wait() == -signal.SIGTERM


def test_a_script_leaves_no_tool_or_folder(start):
    process = start("-c", TOOL)
    wait_until(Path("pid").exists)
    process.terminate()
    assert (process.wait(), os.listdir("out")) == (-signal.SIGTERM, [])
    wait_until(lambda: has_ended(int(Path("pid").read_text())))


def test_a_long_native_call_does_not_keep_a_command_alive(start):
    process = start("-c", NATIVE_CALL, stdout=subprocess.PIPE)
    process.stdout.readline()
    time.sleep(0.1)
    process.terminate()
    assert process.wait(60) in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert os.listdir("out") == []


def test_a_forked_worker_leaves_its_parents_draft_alone(start):
    assert (start("-c", FORKED_WORKER).wait(), os.listdir("out")) == (0, ["new"])


def test_the_handlers_are_put_back(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with replacing(tmp_path / "a"), replacing(tmp_path / "b"):
        pass
    assert signal.getsignal(signal.SIGTERM) == before
