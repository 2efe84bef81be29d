import os
import signal
import subprocess
import sys

import pytest

from necker import atomic
from necker.atomic import check_outputs, new_folder, replacing, together

KILLED_MIDWAY = """
import os, signal, sys
from necker import atomic
atomic._MOST_NAMELESS = int(sys.argv[2])
with atomic.together():
    for name in "ab":
        with atomic.replacing(name) as draft:
            draft.write_text("new")
    signal.raise_signal(int(sys.argv[1]))
"""


@pytest.fixture(autouse=True, params=["nameless drafts", "named drafts"])
def drafts(request, monkeypatch):
    if request.param == "named drafts":
        monkeypatch.setattr(atomic, "_MOST_NAMELESS", 0)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(path, text="new"):
    with replacing(path) as draft:
        draft.write_text(text)


def test_several_files_appear_together_or_not_at_all(tmp_path):
    write(tmp_path / "a", "old")
    with pytest.raises(OSError, match=r"missing.b'"), together():
        write(tmp_path / "a")
        write(tmp_path / "missing" / "b")
    assert contents(tmp_path) == {"a": "old"}
    with together():
        for name in range(300):
            write(tmp_path / str(name))
    assert list(contents(tmp_path).values()).count("new") == 300


def test_ctrl_c_waits_until_all_the_files_are_in_place(tmp_path, monkeypatch):
    def publish(draft, publish=atomic.Draft.publish):
        publish(draft)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(atomic.Draft, "publish", publish)
    with pytest.raises(KeyboardInterrupt), together():
        write(tmp_path / "a")
        write(tmp_path / "b")
    assert contents(tmp_path) == {"a": "new", "b": "new"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_kill_leaves_the_old_files(tmp_path, number):
    write(tmp_path / "a", "old")
    command = [sys.executable, "-c", KILLED_MIDWAY, str(number), str(atomic._MOST_NAMELESS)]
    assert subprocess.run(command, cwd=tmp_path).returncode == -number
    left = contents(tmp_path)
    if number == signal.SIGKILL and not (atomic._MOST_NAMELESS and sys.platform == "linux"):
        left = {name: text for name, text in left.items() if not name.startswith(".necker-")}
    assert left == {"a": "old"}


def test_a_new_folder_appears_only_when_full(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "made") as draft:
        write(draft / "a")
        raise KeyboardInterrupt
    assert not contents(tmp_path)
    with new_folder(tmp_path / "made") as draft:
        write(draft / "a")
    assert contents(tmp_path / "made") == {"a": "new"}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_keeps_the_mode_and_symbolic_links(tmp_path):
    real, link = tmp_path / "real.png", tmp_path / "link.png"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replacing(link) as draft:
        assert draft.stat().st_mode & 0o777 == 0o600
        draft.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "pipe") as draft:
        assert draft == tmp_path / "pipe"


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["in.txt"], "it is an input"),
        (["soft.txt"], "it is an input"),
        (["hard.txt"], "it is an input"),
        (["folder/../in.txt"], "it is an input"),
        (["a.png", "./a.png"], "two outputs"),
        (["a.png", "A.PNG"], "two outputs"),
        (["in.txt/a"], "there is no folder in.txt"),
        (["loop"], "symbolic links"),
        (["a" * 300], "too long"),
        (["."], "it is a folder"),
        (["missing/a.txt"], "there is no folder missing"),
    ],
)
def test_outputs_that_cannot_work_are_refused(tmp_path, monkeypatch, outputs, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("precious")
    (tmp_path / "soft.txt").symlink_to("in.txt")
    (tmp_path / "hard.txt").hardlink_to("in.txt")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "folder").mkdir()
    check_outputs(["new.txt", None], ["in.txt", None])
    with pytest.raises(ValueError, match=cause):
        check_outputs(outputs, ["in.txt"])
