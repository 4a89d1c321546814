"""The methods by name."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeAlias

from pilus.errors import InputError, check_option
from pilus.gp.classic.method import LinearGP, TreeGP
from pilus.gp.sums.method import Sums

Method: TypeAlias = Sums | TreeGP | LinearGP

_LANGDON = TreeGP(
    scaling=False, constant_rate=0.5, max_size=1000, tournament=7, elites=0, generations=50,
    crossover_rate=0.5, point_rate=0.225, constant_mutation_rate=0.225, shrink_rate=0.025,
    subtree_rate=0.025,
)  # fmt: skip
METHODS: dict[str, Method] = {
    "sums": Sums(),
    "tree": TreeGP(),
    "linear": LinearGP(),
    "langdon-bytes": dataclasses.replace(
        _LANGDON, arithmetic="bytes", constants="integers", size=500
    ),
    "langdon-floats": dataclasses.replace(_LANGDON, constants="tangent", size=5000),
    "gpengine": LinearGP(
        arithmetic="bytes", constants="integers", constant_rate=0.8, input_rate=0.0,
        scaling=False, max_size=500, generations=250,
    ),
    "discipulus": LinearGP(
        constants="tangent", scaling=False, registers=4, input_rate=0.75, max_size=256,
        crossover="homologous", copy_rate=0.0, crossover_rate=0.5, mutation_rate=0.95, hits=1,
        generations=500,
    ),
    "tinygp": TreeGP(
        arithmetic="tinygp", scaling=False, loss="absolute", constant_rate=0.5, depths=(5, 5),
        steady_state=True, tournament=2, crossover_rate=0.9, point_rate=0.1, node_rate=0.05,
        constant_mutation_rate=0.0, shrink_rate=0.0, subtree_rate=0.0, internal_rate=None,
        size=10_000, max_size=1000, generations=100,
    ),
}  # fmt: skip


def make_method(method: str | Method, **changes: Any) -> Method:
    """A method or its name, with those of its fields changed that are not None."""
    if not isinstance(method, Sums | TreeGP | LinearGP):
        check_option("method", method, METHODS)
        method = METHODS[method]
    changes = {name: value for name, value in changes.items() if value is not None}
    for name in changes:
        if not hasattr(method, name):
            raise InputError(f"the method {type(method).__name__} has no {name}; name another")
    return dataclasses.replace(method, **changes)
