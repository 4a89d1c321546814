"""Each option is declared once, and help, flags and estimators all show it."""

import inspect
from unittest import mock

import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

import pilus
from pilus.api.estimators import workers_of
from pilus.cli.main import TOOLS, main
from pilus.numerics.jit import compilations
from pilus.options import own_fields, parameter_docs
from pilus.phylo.examples import simulate
from pilus.phylo.options import PhyloOptions

PACKAGES = pilus, pilus.problems, pilus.studies, *(getattr(pilus, tool) for tool in TOOLS)
PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in PACKAGES
    for name in package.__all__
    if callable(getattr(package, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_help_describes_every_parameter(name):
    value = PUBLIC[name]
    shown = parameter_docs(mock.Mock(__doc__=value.__doc__))
    if isinstance(value, type):
        shown |= parameter_docs(value.__init__)
    parameters = {x for x in inspect.signature(value).parameters if not x.startswith("_")}
    assert parameters <= shown.keys()


def test_a_field_is_a_keyword_a_flag_and_a_stored_setting(capsys):
    assert main(["phylo", "--help"]) == 0
    page = capsys.readouterr().out
    for field in own_fields(PhyloOptions)[1:]:
        assert f"--{field.name.replace('_', '-')}" in page
        assert inspect.signature(pilus.phylo.infer).parameters[field.name].default == field.default
    assert "--no-alrt" in page
    result = pilus.phylo.infer(simulate(5, 50, 1)[0], model="JC", stall=2, seed=1)
    assert (result.settings["stall"], result.settings["bootstrap"]) == (2, 0)


def test_an_estimator_has_its_tools_parameters():
    parameters = pilus.gp.SymbolicClassifier(max_size=9).get_params()
    assert (parameters["max_size"], parameters["class_weight"]) == (9, "auto")
    assert "class_weight" not in pilus.gp.SymbolicRegressor().get_params()
    assert pilus.motif.MotifFeatures(3).get_params()["motifs"] == 3


@pytest.mark.parametrize(("n_jobs", "workers"), [(None, 1), (3, 3), (-1, 6), (-2, 5), (-9, 1)])
def test_n_jobs_counts_the_cores_that_the_process_may_use(n_jobs, workers):
    with mock.patch("pilus.engine.execution.allowed_cores", return_value=6):
        assert workers_of(n_jobs) == workers


def test_both_tools_read_a_dict_of_records():
    rows = simulate(5, 50, 1)[0]
    records = {name: SeqRecord(Seq(row), name) for name, row in rows.items()}
    for tool in pilus.phylo.infer, pilus.align.refine:
        assert tool(records, seed=1).best == tool(rows, seed=1).best


def test_warmup_leaves_nothing_for_a_tools_run_to_compile(capsys):
    assert main(["warmup", "align"]) == 0
    assert "compiling align" in capsys.readouterr().err
    before = compilations.seconds
    pilus.align.refine({"a": "MKVLAAGIVG", "b": "MKVAAGLVG", "c": "MRVLAGIVG"}, seed=1)
    assert compilations.seconds == before
    assert main(["warmup", "trees"]) == 2
