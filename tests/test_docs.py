"""Every example in the docs and in examples/ runs, and every link leads somewhere."""

import doctest
import re
import runpy
import shlex
import shutil
from importlib import import_module, invalidate_caches
from pathlib import Path

import pytest

import pilus
from pilus.cli.main import TOOLS, main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|bash|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    assert main(["examples", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_a_pages_examples_run(page, example_files, tmp_path, monkeypatch):
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__"}
    for language, text in blocks(page):
        if file := re.match(r"# (\w+\.(?:py|toml))\n", text):
            Path(file[1]).write_text(text)
            invalidate_caches()
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        if language != "bash":
            continue
        for line in filter(str.strip, text.replace("\\\n", " ").splitlines()):
            program, *arguments = shlex.split(line, comments=True) or ["pilus", "--version"]
            assert (program, main(arguments)) == ("pilus", 0), line


@pytest.mark.parametrize("name", ["own_operator.py", "own_space.py"])
def test_an_example_script_reaches_its_target(name):
    assert runpy.run_path(str(ROOT / "examples" / name))["result"].fitness == 0


def test_the_demos_fits_need_fewer_evaluations_with_transfer(capsys):
    runpy.run_path(str(ROOT / "examples" / "related_fits.py"))
    counts = re.findall(r"30 solved in ([\d,]+)", capsys.readouterr().out)
    alone, together = (int(count.replace(",", "")) for count in counts)
    assert together < alone / 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    "package", ["pilus", *(f"pilus.{name}" for name in (*TOOLS, "problems", "studies"))]
)
def test_the_docstrings_examples_run(package, example_files, tmp_path, monkeypatch):
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    module, runner = import_module(package), doctest.DocTestRunner()
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            names = {"pilus": pilus, name: value}
            runner.run(doctest.DocTestParser().get_doctest(value.__doc__, names, name, None, 0))
    assert runner.failures == 0
