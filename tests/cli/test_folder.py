"""A command touches no file but its own, and its folder always holds one whole run."""

import contextlib
import errno
import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pilus
from pilus.cli.main import main
from pilus.engine.storage.folder import opened
from pilus.formats import atomic
from pilus.formats.digest import file_digest

CITIES = {5: "x,y\n0,0\n5,1\n4,7\n1,6\n9,9\n", 6: "x,y\n0,0\n5,1\n4,7\n1,6\n9,9\n7,3\n"}
OTHERS = ["summary.csv", "runs.csv", "front.csv", "report.html", "earlier", ".lock", "a/stops.csv"]
NOISY = """
import pathlib, pilus
pathlib.Path("ran").touch()
def f(x, rng):
    return float(((x - 3) ** 2).sum()) + rng.normal(0, 0.01)
p = pilus.Problem(f, pilus.Real(-5, 5, size=2), noisy=True)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for count, text in CITIES.items():
        Path(f"{count}.csv").write_text(text)


def run(line):
    return main([*line.split(), "--no-report"])


def contents(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def cities(folder):
    """How many a folder's answer has, if it has one; all its files must agree."""
    if not (folder / "result.json").exists():
        return None
    count = json.loads((folder / "result.json").read_text())["cities"]
    assert f"DIMENSION : {count}" in (folder / "best.tour").read_text()
    assert len((folder / "stops.csv").read_text().splitlines()) == count + 1
    assert f"{count}.csv" in (folder / "command.json").read_text()
    return count


@contextlib.contextmanager
def before_each_change(action):
    def watched(function):
        def call(*arguments, **keywords):
            action(function)
            return function(*arguments, **keywords)

        return call

    names = "rename", "replace", "link", "unlink", "rmdir"
    with mock.patch.multiple(os, **{name: watched(getattr(os, name)) for name in names}):
        yield


@settings(max_examples=5, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.sets(st.sampled_from(OTHERS)), st.booleans())
def test_a_kill_or_a_full_disk_at_any_moment_leaves_one_whole_run(others, resumed):
    root = Path(tempfile.mkdtemp(dir="."))
    start, theirs = root / "start", {name: name.encode() for name in others}
    assert run(f"tsp 5.csv --max-generations 0 --out {start}") == 0
    for name, text in theirs.items():
        (start / name).parent.mkdir(exist_ok=True)
        (start / name).write_bytes(text)

    def go_on(folder):
        extend = f"resume {folder} --max-generations 2"
        return run(extend if resumed else f"tsp 6.csv --out {folder} --overwrite")

    def check(folder):
        cities(folder)
        with opened(folder):
            kept = [cities(x) for x in folder.glob("earlier*") if x.is_dir()]
        assert cities(folder) or kept == [5]
        assert theirs.items() <= contents(folder).items()

    live, killed = Path(shutil.copytree(start, root / "live")), []
    with before_each_change(
        lambda _: killed.append(shutil.copytree(live, root / f"killed-{len(killed)}"))
    ):
        assert go_on(live) == 0
    assert contents(live).keys() == contents(start).keys()
    assert cities(live) == (5 if resumed else 6)
    for folder in killed:
        check(folder)
    for folder in killed[::9]:
        assert run(f"resume {folder} --max-generations 3") == 0
        assert cities(folder)

    for room in range(12):
        folder, left = Path(shutil.copytree(start, root / f"full-{room}")), iter(range(room))

        def fill(function, left=left):
            if function.__name__ == "replace" and next(left, None) is None and not installing():
                raise OSError(errno.ENOSPC, "No space left on device")

        def installing(folder=folder):
            return (folder / ".pilus-incoming").exists()  # renaming needs no room

        with before_each_change(fill):
            go_on(folder)
        check(folder)
        assert not list(folder.glob(".pilus*"))


@pytest.mark.parametrize(
    ("line", "name", "cause"),
    [
        ("tsp stops.csv", "stops.csv", "which is an input"),
        ("tsp 5.csv", "stops.csv", "which no run wrote"),
        ("tsp 5.csv", "Result.json", "which no run wrote"),
        ("tsp 5.csv", "command.json", "which no run wrote"),
        ("gp fit 5.csv --target y", "model.json", "which no run wrote"),
    ],
)
def test_a_clash_is_named_before_any_work(line, name, cause, capsys):
    Path(name).write_text(CITIES[5])
    before = contents(Path())
    assert run(f"{line} --out . --overwrite") == 2
    assert f"{name}, {cause}" in capsys.readouterr().err
    assert contents(Path()) == before


def test_a_file_that_the_user_has_edited_is_theirs(capsys):
    run("tsp 5.csv --out run")
    Path("run/stops.csv").write_text("my notes")
    assert run("tsp 6.csv --out run --overwrite") == run("resume run") == 2
    assert capsys.readouterr().err.count("changed since the run wrote it") == 2
    assert run("optimize rastrigin --max-evaluations 9 --out run --overwrite") == 0
    assert Path("run/stops.csv").read_text() == "my notes"
    assert not Path("run/best.tour").exists()


def test_a_file_that_appears_during_the_run_is_kept(capsys):
    save = pilus.tsp.TourResult.save

    def late(*arguments):
        Path("run/stops.csv").write_text("mine")
        save(*arguments)

    with mock.patch.object(pilus.tsp.TourResult, "save", late):
        assert run("tsp 5.csv --out run") == 0
    assert Path("run/stops.csv").read_text() == "mine"
    assert len(Path("run/stops-2.csv").read_text().splitlines()) == 6


def test_a_full_disk_prints_the_answer_and_names_the_file(capsys):
    replacing = atomic.replacing

    @contextlib.contextmanager
    def full(path, durable=False):
        with replacing(path) as file:
            if path.name != "command.json":
                raise OSError(errno.ENOSPC, "No space left on device")
            yield file

    with (
        mock.patch.object(atomic, "replacing", full),
        mock.patch("pilus.engine.storage.checkpoint.replacing", full),
    ):
        assert run("tsp 5.csv --out run") == 1
    printed = capsys.readouterr()
    assert "length: " in printed.out
    assert "run/best.tour: No space left on device" in printed.err
    assert "last good" not in printed.err


@pytest.mark.parametrize("absolute", [False, True])
def test_a_run_resumes_after_its_project_is_renamed(absolute, tmp_path, monkeypatch):
    Path("noisy.py").write_text(NOISY)
    place = f"{Path.cwd()}/" * absolute
    assert run(f"tsp {place}5.csv --out runs/tour") == 0
    assert run(f"optimize {place}noisy.py:p --max-evaluations 50 --out runs/noisy") == 0
    monkeypatch.chdir(tmp_path)
    Path("project").rename("moved")
    assert run("resume moved/runs/tour") == run("resume moved/runs/noisy --max-evaluations 90") == 0
    Path("moved/5.csv").write_text(CITIES[6])
    assert run("resume moved/runs/tour") == 2


def test_an_edited_python_file_is_not_run_unless_it_is_named(capsys):
    Path("noisy.py").write_text(NOISY)
    Path("study.toml").write_text(
        'replicates = 2\nmax_evaluations = 20\n[algorithms.auto]\n[problems.p]\ntype = "noisy.py:p"'
    )
    assert run("optimize noisy.py:p --max-evaluations 50 --out run") == 0
    assert run("compare study.toml --out study") == run("resume study") == 0
    Path("noisy.py").write_text(NOISY.replace("- 3", "+ 3"))
    Path("ran").unlink()
    assert run("resume run") == run("resume study") == 2
    assert capsys.readouterr().err.count("noisy.py has changed") == 2
    assert not Path("ran").exists()
    assert run("resume run noisy.py") == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arguments": shlex.split("gp predict run 5.csv --out 6.csv --overwrite")}, "no search"),
        ({"arguments": ["examples", "."]}, "no search"),
        ({"arguments": ["resume", "run"]}, "no search"),
        ({"arguments": ["optimize", "run/noisy.py:p"]}, "lies in the run's folder"),
        ({"files": {"../6.csv": ""}}, "outside its folder"),
    ],
)  # fmt: skip
def test_a_folder_from_someone_else_is_not_obeyed(change, message, capsys):
    run("tsp 5.csv --out run")
    Path("run/noisy.py").write_text(NOISY)
    record = json.loads(Path("run/command.json").read_text())
    record["inputs"] = {"run/noisy.py": file_digest(Path("run/noisy.py"))}
    Path("run/command.json").write_text(json.dumps(record | change))
    before = contents(Path())
    assert run("resume run") == 2
    assert message in capsys.readouterr().err
    assert contents(Path()) == before


def test_resume_writes_through_no_link():
    run("tsp 5.csv --out run")
    Path("run/.pilus-command.json.partial").symlink_to("../6.csv")
    assert run("resume run") == 0
    Path("run/stops.csv").unlink()
    Path("run/stops.csv").symlink_to("../6.csv")
    assert run("resume run") == 2
    assert Path("6.csv").read_text() == CITIES[6]


def test_every_command_declares_its_files_and_has_a_report(capsys):
    assert main(["examples", "."]) == 0
    for number, line in enumerate(
        [
            "gp fit pendulum.csv --target period --max-generations 2",
            "gp repeats 0 --data pendulum.csv --controls 3",
            "optimize zdt1 --max-generations 1",
            "motif peaks.fa --motifs 1",
            "motif classify peaks.fa --control control.fa --motifs 1 --folds 2",
            "align family.fa --format clustal --max-generations 1",
            "phylo family-true.fa --model LG --stall 1 --bootstrap 1",
            "tsp cities.csv",
            "compare study.toml --replicates 2 --max-evaluations 50",
            "reproduce riga --quick",
        ]
    ):
        assert run(f"{line} --out {number}") == 0
        assert {"format", "version"} <= json.loads(Path(f"{number}/result.json").read_text()).keys()
        for name in set(os.listdir(str(number))) - {"command.json"}:
            (taken := Path(tempfile.mkdtemp(dir="."), name)).touch()
            assert run(f"{line} --out {taken.parent} --overwrite") == 2, name
            assert f"{name}, which no run wrote" in capsys.readouterr().err
        assert main(["report", str(number)]) == main(["report", str(number)]) == 0
        assert "</html>" in Path(f"{number}/report.html").read_text()
    assert "Repeated subtrees" in Path("1/report.html").read_text()


def test_a_list_of_columns_leaves_the_file_and_a_count_must_be_whole(capsys):
    assert run("tsp --columns x y 5.csv --max-evaluations 1e3 --out run") == 0
    assert run("resume run") == 0
    for flag in "--population", "--max-evaluations":
        assert run(f"tsp 5.csv {flag} 10.7") == 2
        assert "whole number" in capsys.readouterr().err
