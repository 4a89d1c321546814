"""Draw phylo.png: the tree of the first example of phylo.md."""

from io import StringIO
from pathlib import Path

from Bio import Phylo

from pilus.phylo import infer
from pilus.phylo.examples import simulate
from pilus.report.page import new_axes, style

result = infer(simulate(12, 600, seed=1)[0], ufboot=1000, outgroup="taxon1", seed=1)
tree = Phylo.read(StringIO(result.newick), "newick")
with style():
    figure, axes = new_axes(7, 3.2)
    Phylo.draw(tree, axes=axes, do_show=False)
    for text in axes.texts:
        if "/" in text.get_text():
            text.set(color="#1f6fb2", size=7.5)
    axes.set(xlabel="substitutions per site", ylabel="", yticks=[], xlim=(-0.005, 0.42))
    axes.spines["left"].set_visible(False)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
