import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from necker.cli.commands import app
from necker.examples.drawings import drawings
from necker.papers import EXPERIMENTS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paper(arguments):
    return CliRunner().invoke(app, ["paper", "--quick", *arguments.split()])


def save_drawings(path, **changes):
    images, names = drawings(9, 0)
    class_names, labels = np.unique(names, return_inverse=True)
    arrays = {"images": images, "labels": labels, "class_names": np.strings.upper(class_names)}
    arrays |= {name: change(arrays[name]) for name, change in changes.items()}
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


def test_the_page_stands_alone_and_its_cube_flips():
    result = paper("cube -o new/out")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.startswith("holds   cube")
    (record,) = json.loads(Path("new/out/results.json").read_text())
    assert list(record) == ["name", "rows", "expected", "measured", "holds"]
    assert (record["rows"], record["holds"]) == (["H28"], True)
    assert record["expected"]["One whole reading"] == pytest.approx(0.4778, abs=5e-5)
    page = Path("new/out/index.html").read_text()
    assert all(x.startswith(("data:", "#")) for x in re.findall(r'(?:src|href)="([^"]*)', page))
    front, back = (np.array(x.split(";"), int) for x in re.findall(r'values="(.*?)"', page)[:2])
    assert front.any() and back.any() and not (front & back).any()


def test_an_unknown_experiment_lists_the_known_ones():
    result = paper("cuube -o out")
    assert result.exit_code == 2
    assert all(name in result.stderr for name in ["'cuube'", *EXPERIMENTS])
    assert not Path("out").exists()


def test_a_second_run_replaces_its_own_files_and_no_others():
    Path("notes.txt").write_text("mine")
    assert paper("passing -o .").exit_code == paper("pools -o .").exit_code == 0
    assert sorted(path.name for path in Path().iterdir()) == [
        "index.html",
        "notes.txt",
        "results.json",
    ]
    assert Path("notes.txt").read_text() == "mine"
    assert json.loads(Path("results.json").read_text())[0]["name"] == "pools"


@pytest.mark.parametrize("name", ["index.html", "results.json"])
@pytest.mark.parametrize(
    "content", [b"<title>Mine</title>", b"[]", b'[{"name": "cube"}]', b"7", b"\xff"]
)
def test_another_programs_file_of_the_same_name_is_left_alone(name, content):
    Path(name).write_bytes(content)
    result = paper("passing -o .")
    assert result.exit_code == 2
    assert f"cannot write {name}" in result.stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [content]


def test_the_output_must_be_a_folder():
    Path("out").write_text("mine")
    assert "it is a file" in paper("passing -o out").stderr


def test_given_drawings_are_used_and_named_as_text():
    save_drawings("<i>.npz")
    assert paper("discarding --data <i>.npz -o out").exit_code == 0
    measured = json.loads(Path("out/results.json").read_text())[0]["measured"]
    assert measured["data"] == "the drawings in <i>.npz"
    page = Path("out/index.html").read_text()
    assert "&lt;i&gt;.npz" in page and "generated drawings" not in page


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": lambda _: None}, "no array 'labels'"),
        ({"labels": lambda x: x + 1}, "positions in class_names"),
        ({"labels": lambda x: x[1:]}, "n labels"),
        ({"labels": lambda x: x // 2 * 2}, "0 drawings of"),
        ({"images": lambda x: x[:, :28, :28]}, "(n, 32, 32)"),
        ({"images": lambda x: 255 - x}, "light lines on a dark ground"),
        ({"images": lambda x: x // 16}, "from 0 to 255 or from 0 to 1"),
        ({"class_names": lambda x: x.astype(object)}, "Object arrays cannot be loaded"),
    ],
)
def test_bad_drawings_are_refused(changes, message):
    save_drawings("bad.npz", **changes)
    result = paper("ranking --data bad.npz -o out")
    assert result.exit_code == 2
    assert "bad.npz" in result.stderr and message in result.stderr


def test_a_file_of_another_kind_is_refused():
    Path("text.npz").write_text("T,D,E")
    assert "not an .npz file" in paper("--data text.npz").stderr
    assert "No such file" in paper("--data absent.npz").stderr
