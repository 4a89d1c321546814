"""Newick trees, read and written without recursion, so that their depth has no limit."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass, field

from pilus.errors import InputError
from pilus.formats.nexus import commands, nexus_start, words
from pilus.formats.text import read_text

MAX_CHARACTERS = 2**26
_TOKEN = re.compile(r"\s+|\[[^\]]*\]|'(?:[^']|'')*+'|[(),:;]|[^\s()\[\],:;']+|.", re.DOTALL)
_PLAIN = re.compile(r"""[^\s()\[\],:;'"{}=\\]+""")


@dataclass
class Nodes:
    """A tree as lists with an entry a node. The root is first, and parents precede children.

    Attributes
    ----------
    parents
        -1 for the root.
    labels
        A tip's name exactly as written, less its quotes; an inner node's label, or "".
    lengths
        Of the branch to the parent; NaN where none is given.
    """

    parents: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)

    def add(self, parent: int, label: str = "", length: float = math.nan) -> int:
        """Append a node, and give its number."""
        self.parents.append(parent)
        self.labels.append(label)
        self.lengths.append(length)
        return len(self.parents) - 1

    def children(self) -> list[list[int]]:
        """Each node's children, in order."""
        children: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents[1:], 1):
            children[parent].append(node)
        return children


def read_newick(path: str | os.PathLike[str]) -> list[Nodes]:
    """The trees of a file: Newick, or the TREES blocks of NEXUS."""
    text, source = read_text(path, MAX_CHARACTERS), os.fspath(path)
    if (start := nexus_start(text)) is None:
        return parse_newick(text, source)
    trees: list[Nodes] = []
    names: dict[str, str] = {}
    for block, word, body, _ in commands(text[start:], source):
        if block == "taxa" and word == "taxlabels":
            labels = words(body)
            names = {str(k): name for k, name in enumerate(labels, 1)} | {x: x for x in labels}
        elif block == "trees" and word == "translate":
            pairs = words(body)
            names |= dict(zip(pairs[::2], pairs[1::2], strict=False))
        elif block == "trees" and word in ("tree", "utree"):
            newick = re.sub(r"^(?:'[^']*'|[^='])*+=", "", body)
            tree = parse_newick(newick, f"{source}, tree {len(trees) + 1}")[0]
            for node, below in enumerate(tree.children()):
                if not below:
                    tree.labels[node] = names.get(tree.labels[node], tree.labels[node])
            trees.append(tree)
    if not trees:
        raise InputError(f"{source} is NEXUS with no tree in a TREES block; give one")
    return trees


def parse_newick(text: str, source: str = "the tree") -> list[Nodes]:
    """The trees of a text. Comments in brackets are skipped, and the last ; may be missing."""
    trees: list[Nodes] = []
    tree, node, place, end = Nodes(), -1, 0, len(text.rstrip())
    # What was last read of the node: nothing, its children, its label, a colon or its length.
    stage = "start"

    def fault(what: str) -> InputError:
        line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
        return InputError(f"{source}, line {line}, column {column}: {what}")

    for match in _TOKEN.finditer(text + "\n;"):
        token, place = match[0], min(match.start(), end)
        if token.isspace() or (token[0] == "[" and len(token) > 1):
            continue
        if token in ("[", "]", "'"):
            raise fault(f"this {token} has no partner; put a name that holds one in quotes")
        if node < 0:
            if token == ";":
                continue
            if token != "(":
                raise fault(f"a Newick tree starts with (, not {token[:20]!r}; save it as Newick")
            tree = Nodes()
            node, stage = tree.add(-1), "start"
        if stage == "colon":
            tree.lengths[node], stage = _number(token), "length"
            if not math.isfinite(tree.lengths[node]):
                raise fault(f"{token[:20]!r} is no branch length; write a number after the colon")
        elif token == "(" and stage == "start":
            node = tree.add(node)
        elif token in "(),:;" and stage == "start":
            raise fault("a tip has no name; name it, or remove the extra comma")
        elif token == ":" and stage != "length":
            stage = "colon"
        elif token in ",)":
            if node == 0:
                raise fault(f"this {token} is outside the tree; balance the brackets")
            parent = tree.parents[node]
            node, stage = (tree.add(parent), "start") if token == "," else (parent, "children")
        elif token == ";":
            if node:
                raise fault("the tree ends with a ( still open; balance the brackets")
            trees.append(tree)
            node = -1
        elif token not in "(:" and stage in ("start", "children"):
            quoted = token[0] == "'"
            tree.labels[node], stage = token[1:-1].replace("''", "'") if quoted else token, "label"
        else:
            raise fault(
                f"{token[:20]!r} is out of place; put a name with spaces or punctuation in single "
                "quotes, and end each tree with ;"
            )
    if not trees:
        raise InputError(f"{source} holds no tree; give one in Newick format")
    return trees


def newick_text(tree: Nodes) -> str:
    """One tree on one line, with quotes around the labels that need them."""
    children, parts = tree.children(), []
    stack: list[int | str] = [0]
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        label, length = tree.labels[node], tree.lengths[node]
        if label and not _PLAIN.fullmatch(label):
            label = "'" + label.replace("'", "''") + "'"
        stack.append(label if math.isnan(length) else f"{label}:{length:.10g}")
        for number, child in enumerate(reversed(children[node])):
            stack += ["," if number else ")", child]
        if children[node]:
            stack.append("(")
    return "".join(parts) + ";"


def _number(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return math.nan
