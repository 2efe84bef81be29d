import csv
import io
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

import necker
from necker.cli.commands import app
from necker.examples.drawings import write_drawings

MARKUP, FORMULA = '<img src=x onerror="alert(1)">[red]$^$', "=1+1"


def run(*arguments, code=0):
    result = CliRunner().invoke(app, [*map(str, arguments), "--threads", "1"])
    assert result.exit_code == code, (result.output, result.exception)
    return result


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("images")
    for name, seed in ("train", 1), ("test", 2):
        write_drawings(home / name, 12, seed)
        (home / name / "D").rename(home / name / MARKUP)
        (home / name / "E").rename(home / name / FORMULA)
        (home / name / "T/notes.txt").write_text("")
    shutil.copy(home / "test/T/000.png", home / "test/cup/<b>stray.png")
    trained = run("train", home / "train", "-o", home / "model", "--effort", 0.15, "--seed", 0)
    (home / "log").write_text(trained.stdout)
    return home


@pytest.fixture(autouse=True)
def copy(home, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "copy"))


def test_train_reports_what_it_read_and_how_well_it_does():
    log = Path("log").read_text()
    assert "72 in 6 classes of 12" in log
    assert "ignored 1 not images" in log
    assert re.search(r"[89]\d\.\d% right on (6\d|7[0-2]) held-out images", log)


def test_the_example_is_made_only_in_a_new_folder():
    assert "240 in 6" in run("train", "new", "--example", "-o", "m", "--effort", 0.05).stdout
    assert "exists" in run("train", "test", "--example", "-o", "m", code=2).stderr


def test_classify_scores_a_labelled_folder():
    lines = run("classify", "model", "test").stdout.splitlines()
    assert lines[0].split() == ["file", "class", "probability", "label"]
    assert re.match(r"right +(6[4-9]|7[0-2]) of 73", lines[-1])
    lines = run("classify", "model", "test/T/000.png").stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["class", "T"]


def test_csv_is_clean_and_its_names_stay_text():
    result = run("classify", "model", "test", "--csv")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert len(rows) == 73
    assert {row["class"] for row in rows} >= {MARKUP, "'" + FORMULA}
    assert "right" in result.stderr
    run("classify", "model", "test", "-o", "out.csv")
    assert Path("out.csv").read_text() == result.stdout


def test_unknown():
    assert "unknown 73 of 73" in run("classify", "model", "test", "--error-rate", 0.001).stdout
    assert "between 0 and 1" in run("classify", "model", "test", "--error-rate", 5, code=2).stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_its_names_stay_text():
    run("explain", "model", "test/T/000.png", "--data", "test", "--class", MARKUP, "-o", "a.html")
    page = Page("a.html")
    for words in f"Why {MARKUP}", "Confusion matrix", "cup taken for T", "<b>stray.png", "Growth":
        assert words in page.text
    assert "script" not in page.tags
    assert "onerror" not in dict(page.attributes)
    assert all(value.startswith("data:") for name, value in page.attributes if name == "src")
    anchors = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name == "href"} <= anchors
    run("explain", "model", "-o", "b.html")
    assert "Confusion" not in Page("b.html").text


@pytest.mark.parametrize(
    "command",
    [
        "train test -o new --effort 0.05",
        "classify model test -o new",
        "explain model --data test -o new",
    ],
)
def test_an_unreadable_image_stops_the_run_unless_skipped(command):
    Path("test/T/bad.png").write_text("not a picture")
    assert "bad.png" in run(*command.split(), code=2).stderr
    assert not Path("new").exists()
    result = run(*command.split(), "--skip-unreadable")
    assert "bad.png" in result.stderr
    assert "skipped 1 unreadable" in result.stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nowhere -o m", "nowhere: No such file"),
        ("train train/T -o m", "two or more classes"),
        ("train train -o train/T/000.png", "it is an input"),
        ("classify model test -o model", "it is an input"),
        ("classify model missing.png --skip-unreadable", "missing.png: No such file"),
        ("classify log test", "not a model file"),
        ("explain model --data test/T -o p", "no subfolder is named for a class"),
        ("explain model test/T/000.png --class dog -o p", "one of the classes"),
        ("explain model test -o p", "test: Is a directory"),
    ],
)
def test_bad_input(command, message):
    assert message in run(*command.split(), code=2).stderr


def test_names_stay_text_in_errors_and_short_formulas_in_csv():
    shutil.copy("test/T/000.png", "=1")
    assert run("classify", "model", "=1", "--csv").stdout.splitlines()[1].startswith("'=1,")
    Path("\x1b[2J.png").write_text("")
    assert "\\x1b[2J.png: not an image" in run("classify", "model", "\x1b[2J.png", code=2).stderr


def test_answers_are_not_written_under_the_name_of_another_format():
    assert "end in .csv" in run("classify", "model", "test", "-o", "a.xlsx", code=2).stderr


def test_the_library_writes_the_page_too_with_an_exact_interval():
    model = necker.load("model")
    model.write_page("own.html", data="test")
    right = round(model.held_out_accuracy_ * model.n_held_out_)
    low, high = binomtest(right, model.n_held_out_).proportion_ci()
    assert f"{low:.1%} to {high:.1%}" in Path("own.html").read_text()
