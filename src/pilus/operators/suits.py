"""The check that an operator suits a space."""

from __future__ import annotations

from typing import ClassVar

from pilus.engine.protocols import Space
from pilus.errors import InputError
from pilus.spaces.vectors import Bits, Integer, Real

VECTORS: tuple[type, ...] = Bits, Integer, Real
NUMBERS: tuple[type, ...] = Integer, Real


class Suited:
    """An operator for some kinds of space only."""

    spaces: ClassVar[tuple[type, ...]]

    def check(self, space: Space) -> None:
        if not isinstance(space, self.spaces):
            names = ", ".join(kind.__name__ for kind in self.spaces)
            raise InputError(
                f"{type(self).__name__} does not suit a {type(space).__name__} space; it works "
                f"on {names}. Leave the operator out to get one that does"
            )
