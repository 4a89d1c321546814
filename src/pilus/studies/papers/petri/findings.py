"""PETRI's claims, judged with the replicate as the sample, beside the paper's tests by dish."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pilus.numerics.arrays import Floats
from pilus.studies import statistics
from pilus.studies.claims import Claim, Request
from pilus.studies.papers.petri.experiments import (
    BEST_POLICY,
    CONTROL,
    FOLLOWED,
    PAYLOADS,
    POLICIES,
    RATES,
    RECOMBINATIONS,
    Findings,
    Size,
    Treatment,
    dishes,
    treatments,
)
from pilus.studies.verdicts import jointly, judged, lower, p_text

KNAPSACK_MEDIANS = {
    "conjugation": (2601.5, 3214.0),
    "one-point": (2639.5, 3253.0),
    "two-point": (2612.0, 3126.0),
}


def claims(found: Findings) -> list[Claim]:
    """Each claim of the paper, in the order of its experiments."""
    return [
        rises(found, "michalewicz", "Michalewicz: the final mean fitness"),
        narrows(found, "michalewicz", "Michalewicz"),
        rises(found, "knapsack", "Knapsack: the maximum fitness"),
        narrows(found, "knapsack", "Knapsack"),
        _knapsack_medians(found),
        _beats_control(found),
        _payload_optimum(found),
        _payload_variance(found),
        _best_policy(found),
        _roles(found),
    ]


def choices(request: Request, sizes: Mapping[str, Size]) -> list[str]:
    """The settings that the paper's text does not give."""
    told = {
        name: f"{x.dishes} dishes of {x.size}, {x.generations} generations, "
        f"{x.replicates} replicates"
        for name, x in sizes.items()
    }
    sack = f"the first of {request.data[0].name}" if request.data else "100 generated items"
    small = f"Sizes far below the paper's. Michalewicz: {told['michalewicz']}. "
    return [
        *([f"{small}Radio: {told['radio']}."] if request.quick else []),
        "Selection is roulette on raw fitness, with no elitism. The mutation probability of 0.05 "
        "is a chromosome's, and changes one gene. Michalewicz's m is 10.",
        "Conjugation copies a run of exponential length from a random start. A transduced segment "
        "is a quarter of the genome.",
        f"The knapsack is {sack}, on {told['knapsack']}. The paper's sizes are lost; ours were "
        "fitted to its medians.",
        "The radio's model is ours, and so are its transduction rate of 1, the meaning of each "
        "rule, and the 16 policies for each payload.",
        "A verdict takes the replicate, the mean of its dishes, as the sample, since dishes that "
        "exchange genes are not independent. It needs p < 0.05: no verdict means that some test "
        "found no difference. Spread is tested on each "
        "replicate's mean distance of its dishes from their treatment's median.",
    ]


def rises(found: Findings, experiment: str, subject: str) -> Claim:
    """Whether fitness rises with the rate under each recombination."""
    lines, verdicts = [], []
    for name in RECOMBINATIONS:
        groups = np.array([dishes(found, Treatment(experiment, name, rate)) for rate in RATES])
        trend = statistics.trend(groups.mean(axis=2))
        verdicts.append(judged(trend.statistic > 0, trend.p))
        medians = ", ".join(f"{np.median(group):.4g}" for group in groups)
        lines.append(f"{name}: medians {medians}; trend {trend.statistic:+.2f}, {p_text(trend.p)}")
    lines.append(f"All 15 treatments: {_kruskal(found, treatments(experiment))}")
    paper = f"{subject} rises with the transduction rate (0, 25, 50, 75, 100%)."
    return Claim(paper, "\n".join(lines), jointly(verdicts))


def narrows(found: Findings, experiment: str, subject: str) -> Claim:
    """Whether the dishes differ less at rate 1 than at rate 0, under each recombination."""
    lines, verdicts = [], []
    for name in RECOMBINATIONS:
        without, full = (dishes(found, Treatment(experiment, name, rate)) for rate in (0.0, 1.0))
        verdict, test = lower(_spread(full), _spread(without))
        verdicts.append(verdict)
        change = f"{without.std(ddof=1):.3g} at 0%, {full.std(ddof=1):.3g} at 100%"
        lines.append(f"{name}: s.d. of the dishes {change}; by replicate, {test}")
    lines.append(f"All 15 treatments {_variances(found, treatments(experiment))}")
    paper = f"{subject}: transduction of whole chromosomes lowers the variance."
    return Claim(paper, "\n".join(lines), jointly(verdicts))


def _knapsack_medians(found: Findings) -> Claim:
    lines, verdicts = [], []
    for name, published in KNAPSACK_MEDIANS.items():
        without, full = (dishes(found, Treatment("knapsack", name, rate)) for rate in (0.0, 1.0))
        verdict, test = lower(without.mean(axis=1), full.mean(axis=1))
        verdicts.append(verdict)
        ours = np.median(without), np.median(full)
        gains = [
            f"{pair[1] / pair[0] - 1:+.0%}" if pair[0] > 0 else "-" for pair in (ours, published)
        ]
        lines.append(f"{name}: {ours[0]:g} to {ours[1]:g} ({gains[0]}; paper {gains[1]}); {test}")
    lines.append("The paper's instance and sizes are lost, so only the direction is judged.")
    medians = ", ".join(f"{a:g} to {b:g} ({name})" for name, (a, b) in KNAPSACK_MEDIANS.items())
    paper = f"Knapsack: from rate 0 to 100% the medians go {medians}."
    return Claim(paper, "\n".join(lines), jointly(verdicts))


def _beats_control(found: Findings) -> Claim:
    control = dishes(found, CONTROL)
    lines, verdicts = [f"control: median {np.median(control):.4f}"], []
    for payload in PAYLOADS:
        own = dishes(found, FOLLOWED[payload])
        verdicts.append(lower(control.mean(axis=1), own.mean(axis=1))[0])
        tests = _kruskal(found, [CONTROL, FOLLOWED[payload]])
        lines.append(f"{payload}: median {np.median(own):.4f}; {tests}")
    lines.append(f"All 33 treatments: {_kruskal(found, treatments('radio'))}")
    paper = (
        "Radio: transduction beats the control, with segments (p = 1.6e-08) and with whole "
        "chromosomes (p < 2.2e-16)."
    )
    return Claim(paper, "\n".join(lines), jointly(verdicts))


def _payload_optimum(found: Findings) -> Claim:
    segment, whole = (dishes(found, FOLLOWED[payload]) for payload in PAYLOADS)
    verdict, _ = lower(segment.mean(axis=1), whole.mean(axis=1))
    medians = np.array([np.median(_policies(found, payload), axis=(1, 2)) for payload in PAYLOADS])
    ours = (
        f"max-max to roul-r: median {np.median(whole):.4f} against {np.median(segment):.4f}; "
        f"{_kruskal(found, [FOLLOWED[payload] for payload in PAYLOADS])}\n"
        f"Whole chromosomes have the higher median under {(medians[1] > medians[0]).sum()} of "
        f"{len(POLICIES)} policies."
    )
    return Claim("Radio: whole chromosomes reach a higher optimum than segments.", ours, verdict)


def _payload_variance(found: Findings) -> Claim:
    pair = [FOLLOWED[payload] for payload in PAYLOADS]
    segment, whole = (dishes(found, each) for each in pair)
    verdict, test = lower(_spread(whole), _spread(segment))
    within = [dishes(found, each, "variability").mean() for each in pair]
    ours = (
        f"max-max to roul-r: s.d. of the dishes {whole.std(ddof=1):.3g} against "
        f"{segment.std(ddof=1):.3g}; by replicate, {test}\nThe two {_variances(found, pair)}\n"
        f"Within a dish, the s.d. of fitness is {within[1]:.3g} against {within[0]:.3g}."
    )
    return Claim("Radio: whole chromosomes leave less variance than segments.", ours, verdict)


def _best_policy(found: Findings) -> Claim:
    """It differs if a policy is significantly better, and agrees if none has a higher median."""
    lines, verdicts = [], []
    for payload in PAYLOADS:
        samples = _policies(found, payload).mean(axis=2)
        medians, named = np.median(samples, axis=1), POLICIES.index(BEST_POLICY)
        others = np.delete(samples, named, axis=0)
        p = statistics.holm([statistics.two_samples(x, samples[named], False).p for x in others])
        ahead = np.array([statistics.leads(samples[named], x, False) for x in others])
        better, worse = ((side & (p < statistics.ALPHA)).sum() for side in (ahead, ~ahead))
        place = 1 + (medians > medians[named]).sum()
        verdicts.append(False if better else True if place == 1 and worse else None)
        lines.append(
            f"{payload}: place {place} of {len(POLICIES)} by the median replicate "
            f"({medians[named]:.4f}; the first, "
            f"{' to '.join(POLICIES[medians.argmax()])}, has {medians.max():.4f}); "
            f"after Holm's correction {better} are better and {worse} worse"
        )
    return Claim(
        "Radio: max-max to roul-r is the best policy.", "\n".join(lines), jointly(verdicts)
    )


def _roles(found: Findings) -> Claim:
    lines, verdicts = [], []
    for payload in PAYLOADS:
        rows = found[FOLLOWED[payload]]
        maf = {role: np.mean([x["maf"][role] for x in rows], axis=1) for role in rows[0]["maf"]}
        leading = lower(np.maximum(maf["recipient"], maf["idle"]), maf["donor"], paired=True)
        trailing = lower(maf["idle"], maf["recipient"], paired=True)
        verdicts += [leading[0], trailing[0]]
        means = ", ".join(f"{role} {values.mean():.4f}" for role, values in maf.items())
        lines += [
            f"{payload}: MAF over all generations: {means}",
            f"{payload}: donors against the rest, {leading[1]}; idle against recipients, "
            f"{trailing[1]}",
        ]
    paper = "Radio: donor dishes lead, and dishes that take no part trail."
    return Claim(paper, "\n".join(lines), jointly(verdicts))


def _policies(found: Findings, payload: str) -> Floats:
    each = (Treatment("radio", payload=payload, policy=policy) for policy in POLICIES)
    return np.array([dishes(found, treatment) for treatment in each])


def _spread(values: Floats) -> Floats:
    spread: Floats = np.abs(values - np.median(values)).mean(axis=1)
    return spread


def _kruskal(found: Findings, compared: Sequence[Treatment]) -> str:
    groups = np.array([dishes(found, each) for each in compared])
    ours = statistics.all_samples(groups.mean(axis=2), paired=False)
    theirs = statistics.all_samples(groups.reshape(len(groups), -1), paired=False)
    return (
        f"Kruskal-Wallis by replicate {p_text(ours.p)}; by dish, as in the paper, "
        f"{p_text(theirs.p)}"
    )


def _variances(found: Findings, compared: Sequence[Treatment]) -> str:
    groups = np.array([dishes(found, each).ravel() for each in compared])
    tests = (f"{x.test} {p_text(x.p)}" for x in statistics.variance_tests(groups))
    return f"by dish, as in the paper: {', '.join(tests)}"
