"""Local search by lazily scored subtree pruning and regrafting (SPR).

A subtree is tried on the branches around it with no length refitted, and the walk turns back
where the score has fallen far. Only the best few places get their three branches fitted.
Places that only resolve branches of no length in another way are passed over.
"""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.phylo.data.topology import graft, prune, set_length, side, walk
from pilus.phylo.likelihood.branches import orient
from pilus.phylo.likelihood.partials import aim, join, junction, newton
from pilus.phylo.likelihood.workspace import (
    CENTRE,
    KEPT_SLOTS,
    LONGEST,
    NO_LENGTH,
    SHORTEST,
    TRAIL,
    Workspace,
)

KEPT = TRAIL - KEPT_SLOTS

DONE, DUE, NEXT = 0, 1, 2
"""A node is to be visited never, in this round, or in the next."""

LEAST_GAIN = 0.005
_SUBTREE, _NEAR, _FAR = range(3)
_NODE, _BACK, _TURN, _DEPTH = range(4)


@kernel(allocates=False)
def _fit_star(workspace: Workspace, ends: tuple[int, int, int], lengths: Floats) -> float:
    """Fit the three branches that join three slots, and give the log-likelihood."""
    centre, value = 2 * workspace.tips + CENTRE, 0.0
    for k in range(3):
        i, j = (k + 1) % 3, (k + 2) % 3
        join(workspace, centre, ends[i], lengths[i], ends[j], lengths[j])
        lengths[k], value, _ = newton(workspace, centre, ends[k], lengths[k], 0.002)
    return value


@kernel(inline=True, allocates=False)
def _breaks_clade(workspace: Workspace, subtree: int, behind: int, other: int, far: int) -> bool:
    """Whether a subtree would leave a split that must stay, by passing `other` on its way."""
    names, clades = workspace.names, workspace.clades
    if not (names[subtree] and names[behind] and names[other] and names[far]):
        return False
    name, low, high = names[subtree] ^ names[behind], 0, len(clades)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if clades[middle] < name else (low, middle)
    return bool(low < len(clades) and clades[low] == name)


@kernel(allocates=False)
def _scout(
    workspace: Workspace, joint: int, k: int, floor: float, scores: Floats, places: Array
) -> int:
    """Score the places for the subtree on link k, and keep those that beat the worst of `scores`.

    A place is (subtree, near end, far end). Returns how many were scored.
    """
    links, lengths, stack, tips = (
        workspace.links,
        workspace.lengths,
        workspace.stack,
        workspace.tips,
    )
    kept, trail = 2 * tips + KEPT_SLOTS, 2 * tips + TRAIL
    subtree, i, j = links[joint, k], (k + 1) % 3, (k + 2) % 3
    healed = lengths[joint, i] + lengths[joint, j]
    aim(workspace, subtree, lengths[joint, k])
    top = scored = 0
    for near in links[joint, i], links[joint, j]:
        for turn in range(1, 3 if near >= tips else 0):
            stack[top, _NODE], stack[top, _BACK] = near, joint
            stack[top, _TURN], stack[top, _DEPTH] = turn, 0
            top += 1
    while top:
        top -= 1
        near, back = stack[top, _NODE], stack[top, _BACK]
        turn, depth = stack[top, _TURN], stack[top, _DEPTH]
        came = side(links, near, back)
        ahead, aside = (came + turn) % 3, (came + 3 - turn) % 3
        behind, length = trail + depth - 1, lengths[near, came]
        if depth == 0:
            behind, length = links[joint, i] + links[joint, j] - near, healed
        far, other = links[near, ahead], links[near, aside]
        if _breaks_clade(workspace, subtree, behind, other, far):
            continue
        join(workspace, trail + depth, behind, length, other, lengths[near, aside])
        same_place = max(length, lengths[near, ahead]) < NO_LENGTH
        score, half = -np.inf, 0.5 * lengths[near, ahead]
        if not same_place:
            score = junction(workspace, trail + depth, far, half, subtree, lengths[joint, k])
        scored += 1
        worst = 0
        for place in range(len(scores)):
            worst = place if scores[place] < scores[worst] else worst
        if score > scores[worst]:
            scores[worst] = score
            places[worst, _SUBTREE], places[worst, _NEAR], places[worst, _FAR] = subtree, near, far
            join(workspace, kept + worst, behind, length, other, lengths[near, aside])
        if (score > floor or same_place) and far >= tips and depth + 1 < workspace.radius:
            for turn in range(1, 3):
                stack[top, _NODE], stack[top, _BACK] = far, near
                stack[top, _TURN], stack[top, _DEPTH] = turn, depth + 1
                top += 1
    return scored


@kernel
def flag_near(links: Array, node: int, radius: int, agenda: Array) -> None:
    """Have the nodes around one visited again."""
    for near in walk(links, node, -1, radius)[0]:
        if agenda[near] == DONE and links[near, 1] >= 0:
            agenda[near] = NEXT


@kernel
def _visit(workspace: Workspace, joint: int, agenda: Array, reach: float, margin: float) -> int:
    """Fit a node's branches, and move one of its subtrees if that gains. Returns the work."""
    links, lengths = workspace.links, workspace.lengths
    star, best_star = np.empty(3), np.empty(3)
    scores, places = np.empty(KEPT), np.empty((KEPT, 3), np.int64)
    for k in range(3):
        orient(workspace, links[joint, k], joint)
        star[k] = lengths[joint, k]
    workspace.facing[joint] = -1
    current = _fit_star(workspace, (links[joint, 0], links[joint, 1], links[joint, 2]), star)
    for k in range(3):
        set_length(links, lengths, joint, links[joint, k], star[k])
    for place in range(KEPT):
        scores[place], places[place, _SUBTREE] = current - margin, -1
    work = 6
    for k in range(3):
        work += _scout(workspace, joint, k, current - reach, scores, places)
    best, chosen = current + LEAST_GAIN, -1
    for place in range(KEPT):
        subtree, near, far = places[place, _SUBTREE], places[place, _NEAR], places[place, _FAR]
        if subtree >= 0:
            star[0] = lengths[joint, side(links, joint, subtree)]
            star[1] = star[2] = max(0.5 * lengths[near, side(links, near, far)], SHORTEST)
            value = _fit_star(
                workspace, (subtree, 2 * workspace.tips + KEPT_SLOTS + place, far), star
            )
            work += 4
            if value > best:
                best, chosen, star, best_star = value, place, best_star, star
    if chosen >= 0:
        a, b = prune(links, lengths, joint, places[chosen, _SUBTREE])
        set_length(links, lengths, a, b, min(lengths[a, side(links, a, b)], LONGEST))
        graft(links, lengths, joint, places[chosen, _NEAR], places[chosen, _FAR])
        for k in range(3):
            set_length(links, lengths, joint, places[chosen, k], best_star[k])
            orient(workspace, places[chosen, k], joint)
        for node in a, b, joint:
            flag_near(links, node, 2 if node == joint else 1, agenda)
    return work


@kernel
def climb(workspace: Workspace, agenda: Array, reach: float, margin: float, work: int) -> int:
    """Visit the nodes that are due, and give what is left of the `work`, in places scored.

    If none is left, some nodes may still be due.

    Parameters
    ----------
    reach, margin
        The loss of log-likelihood at which a walk turns back, and at which a place is not kept.
    """
    for node in walk(workspace.links, 0, -1, len(agenda))[0]:
        if agenda[node] == DUE and work > 0:
            agenda[node] = DONE
            work -= _visit(workspace, node, agenda, reach, margin)
    return work
