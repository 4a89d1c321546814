"""Local search by lazily scored subtree pruning and regrafting (SPR).

A subtree is tried on the branches around it with no length refitted, and the walk turns back
where the score has fallen far. Only the best few places get their three branches fitted.
"""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.phylo.branches import orient
from pilus.phylo.partials import LONGEST, SHORTEST, Bench, join, junction, newton, transition
from pilus.phylo.topology import graft, prune, set_length, side, walk

RADIUS = 16
KEPT = 3
SCRATCH_SLOTS = 2 + KEPT + RADIUS
"""After the nodes' slots: Newton's table, a star's centre, the kept places, and the walk."""

DONE, DUE, NEXT = 0, 1, 2
"""A node is to be visited never, in this round, or in the next."""

LEAST_GAIN = 0.005


@kernel
def _fit_star(bench: Bench, ends: tuple[int, int, int], lengths: Floats) -> float:
    """Fit the three branches that join three slots, and give the log-likelihood."""
    centre, value = 2 * bench.tips - 1, 0.0
    for k in range(3):
        i, j = (k + 1) % 3, (k + 2) % 3
        join(bench, centre, ends[i], lengths[i], ends[j], lengths[j])
        lengths[k], value, _ = newton(bench, centre, ends[k], lengths[k], 0.002)
    return value


@kernel
def _scout(bench: Bench, joint: int, k: int, floor: float, scores: Floats, places: Array) -> int:
    """Score the places for the subtree on link k, and keep those that beat the worst of `scores`.

    A place is (subtree, near end, far end). Returns how many were scored.
    """
    links, lengths, stack, tips = bench.links, bench.lengths, bench.stack, bench.tips
    kept, trail = 2 * tips, 2 * tips + KEPT
    subtree, i, j = links[joint, k], (k + 1) % 3, (k + 2) % 3
    healed = lengths[joint, i] + lengths[joint, j]
    transition(bench, 2, lengths[joint, k])
    top = scored = 0
    for near in links[joint, i], links[joint, j]:
        for turn in range(1, 3 if near >= tips else 0):
            stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = near, joint, turn, 0
            top += 1
    while top:
        top -= 1
        near, back, turn, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        came = side(links, near, back)
        ahead, aside = (came + turn) % 3, (came + 3 - turn) % 3
        behind, length = trail + depth - 1, lengths[near, came]
        if depth == 0:
            behind, length = links[joint, i] + links[joint, j] - near, healed
        far, other = links[near, ahead], links[near, aside]
        join(bench, trail + depth, behind, length, other, lengths[near, aside])
        transition(bench, 0, 0.5 * lengths[near, ahead])
        score = junction(bench, 2 * tips - 2, trail + depth, far, subtree)
        scored += 1
        worst = 0
        for place in range(len(scores)):
            worst = place if scores[place] < scores[worst] else worst
        if score > scores[worst]:
            scores[worst] = score
            places[worst, 0], places[worst, 1], places[worst, 2] = subtree, near, far
            join(bench, kept + worst, behind, length, other, lengths[near, aside])
        if score > floor and far >= tips and depth + 1 < RADIUS:
            for turn in range(1, 3):
                stack[top, 0], stack[top, 1] = far, near
                stack[top, 2], stack[top, 3] = turn, depth + 1
                top += 1
    return scored


@kernel
def flag_near(links: Array, node: int, radius: int, agenda: Array) -> None:
    """Have the nodes around one visited again."""
    for near in walk(links, node, -1, radius)[0]:
        if agenda[near] == DONE and links[near, 1] >= 0:
            agenda[near] = NEXT


@kernel
def _visit(bench: Bench, joint: int, agenda: Array, reach: float, margin: float) -> int:
    """Fit a node's branches, and move one of its subtrees if that gains. Returns the work."""
    links, lengths = bench.links, bench.lengths
    star, best_star = np.empty(3), np.empty(3)
    scores, places = np.empty(KEPT), np.empty((KEPT, 3), np.int64)
    for k in range(3):
        orient(bench, links[joint, k], joint)
        star[k] = lengths[joint, k]
    bench.facing[joint] = -1
    current = _fit_star(bench, (links[joint, 0], links[joint, 1], links[joint, 2]), star)
    for k in range(3):
        set_length(links, lengths, joint, links[joint, k], star[k])
    for place in range(KEPT):
        scores[place], places[place, 0] = current - margin, -1
    work = 6
    for k in range(3):
        work += _scout(bench, joint, k, current - reach, scores, places)
    best, chosen = current + LEAST_GAIN, -1
    for place in range(KEPT):
        subtree, near, far = places[place, 0], places[place, 1], places[place, 2]
        if subtree >= 0:
            star[0] = lengths[joint, side(links, joint, subtree)]
            star[1] = star[2] = max(0.5 * lengths[near, side(links, near, far)], SHORTEST)
            value = _fit_star(bench, (subtree, 2 * bench.tips + place, far), star)
            work += 4
            if value > best:
                best, chosen, star, best_star = value, place, best_star, star
    if chosen >= 0:
        a, b = prune(links, lengths, joint, places[chosen, 0])
        set_length(links, lengths, a, b, min(lengths[a, side(links, a, b)], LONGEST))
        graft(links, lengths, joint, places[chosen, 1], places[chosen, 2])
        for k in range(3):
            set_length(links, lengths, joint, places[chosen, k], best_star[k])
            orient(bench, places[chosen, k], joint)
        for node in a, b, joint:
            flag_near(links, node, 2 if node == joint else 1, agenda)
    return work


@kernel
def climb(bench: Bench, agenda: Array, reach: float, margin: float, work: int) -> bool:
    """Visit nodes until the agenda is done (True), or about `work` places have been scored.

    Parameters
    ----------
    reach, margin
        The loss of log-likelihood at which a walk turns back, and at which a place is not kept.
    """
    while True:
        for node in walk(bench.links, 0, -1, len(agenda))[0]:
            if agenda[node] == DUE:
                if work <= 0:
                    return False
                agenda[node] = DONE
                work -= _visit(bench, node, agenda, reach, margin)
        more = False
        for node in range(len(agenda)):
            if agenda[node] == NEXT:
                agenda[node], more = DUE, True
        if not more:
            return True
