"""A guest reaches the files in its folder, and nothing else."""

import errno
import os
from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvhd.errors import RvhdError
from rvhd.simulator import GuestFault
from rvhd.simulator.host import files as files_module
from rvhd.simulator.host.console import Console
from rvhd.simulator.host.files import OPEN_MODES, Files
from rvhd.simulator.host.guest import CallError


def lay_out(top):
    folder = top / "box"
    (folder / "sub").mkdir(parents=True)
    (top / "box2").mkdir()
    (top / "secret").write_text("secret")
    (folder / "mine").write_text("mine")
    links = {"up": "..", "leak": top / "secret", "dangling": "../new", "loop": "loop"}
    for name, target in {**links, "alias": "sub/../mine"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    return folder


def files_in(folder, stderr=None):
    return Files(Console(BytesIO(), BytesIO(), stderr or BytesIO()), folder)


def error_of(action, *arguments):
    with pytest.raises(CallError) as caught:
        action(*arguments)
    return caught.value.number


def test_no_folder_means_no_files_and_one_explanation(tmp_path, monkeypatch):
    monkeypatch.chdir(lay_out(tmp_path))
    files = files_in(None, stderr := BytesIO())
    assert [error_of(files.open, b"mine", OPEN_MODES[m]) for m in "rw"] == [errno.EACCES] * 2
    assert stderr.getvalue() == (
        b"rvhd: the program asked for 'mine', but it was given no folder (see --folder)\n"
    )


@pytest.mark.parametrize("name", ["mine", "./sub/../mine", "alias", "{top}/box/mine"])
def test_names_that_stay_inside(name, tmp_path):
    files = files_in(lay_out(tmp_path))
    assert files.read(files.open(name.format(top=tmp_path).encode(), os.O_RDONLY), 9) == b"mine"


@pytest.mark.parametrize(
    "name",
    ["../secret", "{top}/secret", "up/secret", "leak", "dangling", "../box2/x", "loop/../leak",
     "loop/../up/secret", "sub/../../secret", "pipe"],
)  # fmt: skip
@pytest.mark.parametrize("mode", "rw")
def test_names_that_lead_outside(name, mode, tmp_path):
    files = files_in(lay_out(tmp_path))
    assert (
        error_of(files.open, name.format(top=tmp_path).encode(), OPEN_MODES[mode]) == errno.EACCES
    )


PARTS = ["..", ".", "", "sub", "up", "leak", "loop", "dangling", "secret", "box", "box2", "new"]
NAMES = st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map(
    lambda parts: "/".join([".", *parts]).encode()
)
ACTIONS = st.sampled_from(["read", "write", "rename", "remove", "remove_folder", "make_folder"])


@given(steps=st.lists(st.tuples(ACTIONS, NAMES, NAMES), max_size=12))
def test_nothing_outside_is_read_or_changed(steps, tmp_path_factory):
    top = tmp_path_factory.mktemp("top")
    files = files_in(lay_out(top))
    for action, name, other in steps:
        with suppress(CallError):
            if action == "read":
                assert files.read(files.open(name, os.O_RDONLY), 9) != b"secret"
            elif action == "write":
                files.write(files.open(name, OPEN_MODES["w"]), b"changed")
            elif action == "rename":
                files.rename(name, other)
            else:
                getattr(files, action)(name)
    assert sorted(os.listdir(top)) == ["box", "box2", "secret"]
    assert ((top / "secret").read_text(), os.listdir(top / "box2")) == ("secret", [])


def test_removing_a_link_leaves_its_target(tmp_path):
    folder = lay_out(tmp_path)
    files_in(folder).remove(b"alias")
    assert (folder / "mine").exists() and not (folder / "alias").is_symlink()


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(files_module, "MAX_GROWTH", 1000)
    monkeypatch.setattr(files_module, "MAX_CREATED", 2)
    files = files_in(tmp_path)
    file = files.open(b"a", OPEN_MODES["w"])
    files.write(file, bytes(600))
    files.seek(file, 1000, os.SEEK_SET)
    with pytest.raises(GuestFault, match="written its limit"):
        files.write(file, b"x")
    files.make_folder(b"b")
    with pytest.raises(GuestFault, match="limit of 2 files"):
        files.open(b"c", OPEN_MODES["w"])
    assert [files.open(b"a", os.O_RDONLY) for _ in range(124)] == list(range(4, 128))
    assert error_of(files.open, b"a", os.O_RDONLY) == errno.EMFILE
    assert error_of(files.status_of, b"x" * 5000) == errno.ENAMETOOLONG


def test_the_hosts_descriptors_are_out_of_reach(tmp_path):
    with (tmp_path / "ours").open("wb") as ours:
        assert error_of(files_in(tmp_path).write, ours.fileno(), b"x") == errno.EBADF


def test_the_folder_must_exist(tmp_path):
    with pytest.raises(RvhdError, match="is not a folder"):
        files_in(tmp_path / "absent")
