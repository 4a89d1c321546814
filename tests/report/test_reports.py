"""Reports show settings as they were typed, and draw any name."""

import base64
import html
import io
import json
import pkgutil
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pilus
from pilus.cli.main import TOOLS, main
from pilus.cli.report import PAGES
from pilus.formats.spelling import spelled
from pilus.phylo.examples import simulate
from pilus.report.page import Section, new_axes, render_page, style

NAMES = ["北京", "القاهرة", "दिल्ली", "🦠", "$a_{", "_b$c$"]
SEED = {"seed": 1}


def table(page, title):
    section = page.split(f"<h2>{title}</h2>")[1].split("</section>")[0]
    cells = list(map(html.unescape, re.findall(r"<td>(.*?)</td>", section, re.DOTALL)))
    return dict(zip(cells[::2], cells[1::2], strict=True))


def drawn_by_browser(page):
    images = re.findall(r"svg\+xml;base64,([^\"]*)", page)
    return {text for x in images for text in ElementTree.XML(base64.b64decode(x)).itertext()}


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


@pytest.mark.parametrize(
    "typed",
    [
        "Real(-5.12, 5.12, size=30)",
        "Real([0.001, 1], [0.123456789, inf], size=2, log=True)",
        "{'n': Integer(1, 1000000, log=True), 'cut': Real(0, 1, step=0.1), 'on': Bits(40)}",
        "Choice(['a', 'b', 'c', 'd', 'e', 'f', 'g', None], size=2)",
        "Choice({'svm': {'C': Real(1, 9)}, 'mean': {}})",
        "Subset(30, 4)",
        "Permutation(size=7)",
        "GA(size=20, selection=Tournament(size=5), mutation=Gaussian(sigma=0.25))",
        "PETRI(donor='r-r')",
        "[(0, 1), (2.5, None)]",
    ],
)
def test_a_value_is_spelled_as_it_was_typed(typed):
    names = {name: getattr(pilus, name) for name in pilus.__all__ if name[0].isupper()}
    assert spelled(eval(typed, names | {"inf": np.inf})) == typed


def test_large_data_is_named_and_not_listed():
    assert spelled(np.zeros((3000, 2))) == "<ndarray of 3,000 by 2>"
    assert spelled({"a": "ACGT" * 5000}) == "{'a': <str of 20,000>}"
    assert spelled(list(range(1000))) == "<list of 1,000>"


def test_a_report_lists_what_was_chosen():
    def cost(x, rng, password):
        return x.sum()

    space = pilus.Real(1e-3, 10, size=20, log=True)
    page = pilus.minimize(
        cost, space, args=("secret",), x0=[2] * 20, noisy=True, algorithm=pilus.GA(size=10),
        max_evaluations=100, **SEED,
    ).html()  # fmt: skip
    assert table(page, "Settings") == {
        "fitness": "cost",
        "space": "Real(0.001, 10, size=20, log=True)",
        "max_evaluations": "100",
        "algorithm": "GA(size=10)",
        "x0": str([2] * 20),
        "noisy": "True",
        "seed": "1",
    }


def test_a_commands_report_is_rebuilt_and_an_older_one_shows_no_hash(tmp_path):
    words = "optimize rastrigin --size 30 --algorithm ga --max-generations 2 --seed 1 --out"
    assert main([*words.split(), str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert table(page, "Settings") == {
        "problem": "'rastrigin'",
        "space": "Real(-5.12, 5.12, size=30)",
        "direction": "'minimize'",
        "max_generations": "2",
        "algorithm": "GA()",
        "seed": "1",
    }
    assert "dish" not in page
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_text() == page
    record = json.loads((tmp_path / "result.json").read_text())
    del record["given"]
    (tmp_path / "result.json").write_text(json.dumps(record))
    assert main(["report", str(tmp_path)]) == 0
    older = table((tmp_path / "report.html").read_text(), "Settings")
    assert older["space.size"] == "30" and "sha256" not in str(older)


def test_a_legend_speaks_of_dishes_only_where_there_are_several():
    problem = pilus.problems.rastrigin(3)
    for dishes, mean in (1, "population mean"), (2, "mean of each dish"):
        result = pilus.minimize(problem, algorithm=pilus.GA(dishes=dishes), max_generations=2)
        assert legend(result.plot()) == [mean, "best so far"]


def test_every_tool_has_a_page():
    assert TOOLS.keys() <= PAGES.keys()
    for tool, place in PAGES.items():
        owner = getattr(pkgutil.resolve_name(f"pilus.{place}"), "__self__", None)
        assert owner is None or owner.tool == tool


def test_many_problems_have_their_settings_and_no_convergence():
    results = pilus.minimize_many(
        lambda x, a: abs(x - a).sum(), [(0, 1)], args=[0.2, 0.3], max_evaluations=9
    )
    page = results.html()
    assert table(page, "Settings")["max_evaluations"] == "9" and "Convergence" not in page


def a_tour():
    result = pilus.tsp.solve(np.random.default_rng(1).random((6, 2)), names=NAMES, **SEED)
    return result.html(), result.plot_route()


def a_tree():
    rows = dict(zip(NAMES, simulate(6, 60, 1)[0].values(), strict=True))
    return pilus.phylo.infer(rows, model="JC", stall=2, **SEED).html(), None


def an_alignment():
    rows = {name: "MKVLAAGIVGWDE"[k % 3 :] for k, name in enumerate(NAMES)}
    return pilus.align.refine(rows, **SEED).html(), None


def a_study():
    study = pilus.studies.compare(
        dict.fromkeys(NAMES, pilus.GA(size=4)), "rastrigin", replicates=2, max_evaluations=20
    )
    assert table(study.html(), "Settings")["treatment 北京"] == "GA(size=4)"
    figure = study.plot(kind="convergence")
    assert sorted(text.get_text() for text in figure.legends[0].get_texts()) == sorted(NAMES)
    return study.html(), study.plot()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("job", [a_tour, a_tree, an_alignment, a_study])
def test_names_in_any_script_are_drawn_whole(job, caplog):
    page, figure = job()
    drawn = {text.strip() for text in drawn_by_browser(page)}
    assert set(NAMES[:4]) <= drawn
    assert job is an_alignment or set(NAMES) <= drawn  # there, ASCII names are part of the image
    if figure:
        figure.savefig(io.BytesIO())
    assert not caplog.records


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["北京", "$a_{"])
def test_a_formula_may_have_any_names(name, caplog):
    x = np.linspace(1, 2, 30)
    result = pilus.gp.fit(pd.DataFrame({name: x}), 3 * x**2, max_generations=1, **SEED)
    assert name in html.unescape(result.html())
    page = pilus.gp.repeats(result).html()
    assert name.isascii() or any(name in text for text in drawn_by_browser(page))
    assert not caplog.records


@pytest.mark.filterwarnings("error")
def test_a_figure_with_such_text_stays_small_and_well_formed():
    with style():
        figure, axes = new_axes()
        axes.plot(*np.random.default_rng(1).random((2, 20_000)), "o")
        axes.set_xlabel("<北\x01>")
        page = render_page("", [Section("", figure=figure)])
    assert "<北\N{REPLACEMENT CHARACTER}>" in drawn_by_browser(page) and len(page) < 500_000
