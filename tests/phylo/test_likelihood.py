"""The likelihood against a slow obvious twin, and against IQ-TREE."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from scipy import linalg, special, stats

from pilus.errors import InputError
from pilus.formats.newick import parse_newick
from pilus.numerics.alphabets import AMINO_ACIDS, AMINO_CODES, BASES, IUPAC
from pilus.phylo import infer
from pilus.phylo.examples import simulate
from pilus.phylo.models.names import parse_model
from pilus.phylo.models.proteins import published

GTR = "GTR{1.5,4,0.6,1.2,6}+F{0.35,0.2,0.15,0.3}"
MATRICES = ["JC", "K80{3}", "HKY{5}+F{0.1,0.2,0.3,0.4}", GTR, "LG", "WAG", "JTT", "LG+F"]
RATES = ["", "+G4{0.4}", "+I{0.2}", "+I{0.15}+G4{1.3}", "+ASC", "+G4{0.8}+ASC"]
# By IQ-TREE 2.0.7 on `sample(model, sites=400)`: iqtree2 -s ROWS -te TREE -blfix -m MODEL
IQTREE = [
    [-2288.0163, -2248.2749, -2249.4619, -2235.7307, -788.8259, -769.7728],
    [-2230.028, -2188.081, -2191.2244, -2176.4215, -768.1121, -746.8282],
    [-2365.1809, -2290.4532, -2306.0469, -2284.0743, -792.6618, -769.8845],
    [-2307.9116, -2244.591, -2256.656, -2236.8231, -788.4152, -769.1841],
    [-3865.6915, -3795.4837, -3813.8368, -3785.9538, -1581.4311, -1536.0972],
    [-3820.4127, -3767.2839, -3770.2391, -3751.1775, -1559.4532, -1524.6851],
    [-3856.0258, -3792.8501, -3804.924, -3780.2837, -1581.2075, -1539.9013],
    [-3854.1569, -3784.8935, -3801.074, -3774.3294, -1578.0553, -1531.7132],
]


def sample(model, taxa=7, sites=150):
    """Rows with ambiguity codes and gaps, and their tree."""
    protein = parse_model(model).protein
    rows, tree = simulate(taxa, sites, 3, "WAG+G4" if protein else "HKY+G4", 0.15)
    columns = np.array([list(row) for row in rows.values()]).T
    if "ASC" in model:
        columns = columns[columns[:, 0] != columns[:, 1]]
    rng = np.random.default_rng(1)
    spoilt = rng.random(columns.shape) < 0.05
    spoilt[:, :2] = False
    columns[spoilt] = rng.choice(list("BZX-" if protein else "RYKMSWBDHVN-?"), spoilt.sum())
    return dict(zip(rows, map("".join, columns.T), strict=True)), tree


def fixed(rows, tree, model):
    return infer(rows, tree=tree, model=model, score=True, fixed_lengths=True)


def slow(rows, newick, text, frequencies):
    """Pruning in logarithms, with SciPy's matrix exponential."""
    model, tree = parse_model(text), parse_newick(newick)[0]
    letters, codes = (AMINO_ACIDS, AMINO_CODES) if model.protein else (BASES, IUPAC)
    size = len(letters)
    q = np.zeros((size, size))
    if model.protein:
        q[np.tril_indices(20, -1)] = published()[model.matrix][:190]
    else:
        given = model.fixed_exchanges or (1,)
        q[np.triu_indices(4, 1)] = (*given, 1) if len(given) == 5 else (1, *given, 1, 1, *given, 1)
    q = (q + q.T) * frequencies
    q = (q - np.diag(q.sum(axis=1))) / (frequencies @ q.sum(axis=1))
    share, rates = (*model.fixed_invariant, 0)[0], [1.0]
    if model.rates > 1:
        law = stats.gamma(model.fixed_shape[0], scale=1 / model.fixed_shape[0])
        cuts = law.ppf(np.linspace(0, 1, 5))
        rates = [law.expect(lb=a, ub=b, conditional=True) for a, b in itertools.pairwise(cuts)]

    @cache
    def log_chances(length):
        with np.errstate(divide="ignore"):
            return np.log(linalg.expm(q * length))

    def sites(rows, rate):
        logs = [0.0] * len(tree.parents)
        for node in reversed(range(1, len(logs))):
            if row := rows.get(tree.labels[node]):
                allowed = [[s in codes.get(letter, letters) for s in letters] for letter in row]
                logs[node] = np.where(allowed, 0.0, -np.inf)
            terms = logs[node][:, None] + log_chances(rate * tree.lengths[node])
            logs[tree.parents[node]] += np.logaddexp.reduce(terms, axis=2)
        return special.logsumexp(logs[0], b=frequencies, axis=1)

    def mixed(rows):
        parts = [sites(rows, rate / (1 - share)) for rate in rates]
        logs = special.logsumexp(parts, b=(1 - share) / len(rates), axis=0)
        return np.logaddexp(logs, math.log(share) + sites(rows, 0.0)) if share else logs

    logs = mixed(rows)
    if model.ascertained:
        logs -= math.log1p(-np.exp(mixed(dict.fromkeys(rows, letters))).sum())
    return logs.sum()


def frequencies_of(result):
    return np.array([value for name, value in result.parameters.items() if "frequency" in name])


@pytest.mark.parametrize("rates", RATES)
@pytest.mark.parametrize("matrix", MATRICES)
def test_every_model_agrees_with_the_slow_twin(matrix, rates):
    rows, tree = sample(matrix + rates, sites=40)
    result = fixed(rows, tree, matrix + rates)
    expected = slow(rows, tree, matrix + rates, frequencies_of(result))
    assert result.log_likelihood == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("rates", RATES)
@pytest.mark.parametrize("matrix", MATRICES)
def test_every_model_agrees_with_iqtree(matrix, rates):
    rows, tree = sample(matrix + rates, sites=400)
    theirs = IQTREE[MATRICES.index(matrix)][RATES.index(rates)]
    assert fixed(rows, tree, matrix + rates).log_likelihood == pytest.approx(theirs, rel=1e-6)


def test_a_ladder_of_2000_neither_underflows_nor_recurses():
    rng = np.random.default_rng(1)
    rows = {f"t{i}": "A" + "".join(rng.choice(list(BASES), 3)) for i in range(2000)}
    tree = "(" * 1999 + "t0:0.3" + "".join(f",t{i}:0.3):0.1" for i in range(1, 2000)) + ";"
    result = fixed(rows, tree, "K80{3}+I{0.2}")
    expected = slow(rows, tree, "K80{3}+I{0.2}", np.full(4, 0.25))
    assert expected < 3 * math.log(1e-308)
    assert result.log_likelihood == pytest.approx(expected, rel=1e-10)
    assert fixed(rows, result.newick, "K80{3}+I{0.2}").fitness == pytest.approx(expected)


def test_fitting_finds_the_values_that_made_the_data():
    rows, tree = simulate(12, 20_000, 1, GTR + "+I{0.3}+G4{2}", 0.1)
    result = infer(rows, tree=tree, score=True, model="GTR+I+G4", alrt=False)
    names = "rate AC", "rate AG", "rate CT", "invariant share", "gamma shape", "frequency A"
    found = [result.parameters[name] for name in names]
    assert found == pytest.approx([1.5, 4, 6, 0.3, 2, 0.35], rel=0.15)
    assert result.tree_length == pytest.approx(sum(parse_newick(tree)[0].lengths[1:]), rel=0.03)
    again = fixed(rows, result.newick, result.fitted_model)
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-4)


def test_snps_alone_get_asc_and_keep_their_true_lengths():
    rows, tree = simulate(12, 6000, 2, "JC", 0.05)
    columns = [column for column in zip(*rows.values(), strict=True) if len(set(column)) > 1]
    snps = dict(zip(rows, map("".join, zip(*columns, strict=True)), strict=True))
    true = sum(parse_newick(tree)[0].lengths[1:])
    result = infer(snps, tree=tree, score=True)
    assert result.model == "JC+ASC"
    assert result.tree_length == pytest.approx(true, rel=0.1)
    with pytest.warns(UserWarning, match="leaves out 3 columns"):
        stray = infer({name: row + "AAC" for name, row in snps.items()}, tree=tree, score=True)
    assert stray.log_likelihood == pytest.approx(result.log_likelihood)
    with pytest.warns(UserWarning, match="add \\+ASC"):
        assert infer(snps, tree=tree, score=True, model="JC").tree_length > 1.3 * true
    with pytest.warns(UserWarning, match=f"leaves out {6000 - len(columns):,} columns"):
        whole = infer(rows, tree=tree, score=True, model="JC+ASC")
    assert whole.log_likelihood == pytest.approx(result.log_likelihood, abs=0.01)


@pytest.mark.parametrize("model", ["K80{6}", "HKY{4}+F{.4,.1,.1,.4}+G4{0.4}", "WAG+G4{0.5}"])
def test_auto_chooses_the_model_that_made_the_data(model):
    result = infer(simulate(8, 800, 4, model, 0.1)[0], seed=1, stall=1)
    assert result.model == result.models[0]["model"] == parse_model(model).name
    assert not result.models[0]["pruned"]
    assert len(result.models) < 80


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("gtr + g", "GTR+F+G4"),
        ("k2p+G8+i", "K80+I+G8"),
        ("LG+F", "LG+F"),
        ("HKY85+FQ", "HKY+FQ"),
        ("tn93+r+fo", "TN+FO+R4"),
        ("q.PFAM+I", "Q.pfam+I"),
        ("TPM2+F", "TPM2u+F"),
    ],
)
def test_model_names(text, name):
    assert parse_model(text).name == name


@pytest.mark.parametrize(
    "text",
    [
        "",
        "TIM4",
        "GTR+",
        "GTR+R11",
        "GTR+G+R3",
        "GTR{1,2}",
        "JC+G4{-1}",
        "JC+I{x}",
        "JC+I+ASC",
        "JC+G1",
    ],
)
def test_a_bad_model_is_refused(text):
    with pytest.raises(InputError, match="model"):
        parse_model(text)
