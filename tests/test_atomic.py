import os

import pytest

from necker.atomic import check_outputs, replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_keeps_the_mode_the_suffix_and_symbolic_links(tmp_path):
    real, link = tmp_path / "real.png", tmp_path / "link.png"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replacing(link) as draft:
        assert draft.suffix == ".png"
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
        (["a.png", "./a.png"], "two outputs"),
        (["."], "it is a folder"),
        (["missing/a.txt"], "there is no folder missing"),
    ],
)
def test_outputs_that_cannot_work_are_refused(tmp_path, monkeypatch, outputs, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("precious")
    (tmp_path / "soft.txt").symlink_to("in.txt")
    (tmp_path / "hard.txt").hardlink_to("in.txt")
    check_outputs(["new.txt", None], ["in.txt", None])
    with pytest.raises(ValueError, match=cause):
        check_outputs(outputs, ["in.txt"])
