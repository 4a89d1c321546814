"""The alignment experiment of the lecture slides on genetic algorithms (slides 23 to 27)."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from pilus.align import refine
from pilus.errors import InputError
from pilus.studies.claims import Claim, Reproduction, Request
from pilus.studies.journal import Journal, Row

if TYPE_CHECKING:
    from pilus.report.page import Section

START = (
    "TTCAGATAAATCTTCATTCCATTCGTAACGACTTCCGTTCGACTTGCATG",
    "ACTAATCA-------ATTCTTTAAGCGTAAATTTTCGTTCGACTTGCATG",
    "---------------ATCTTCCG---AAGAAGATTCGTTCGACTTGCATG",
    "ATGAAATG-------TTTCC---------------CGTTCGACTTGCATG",
    "CCGTCATA-------ACTTCA-------------TCGTTCGACTTGCATG",
    "GTGGCATA-------ACCCTTCG---GGGAGTGAGCCGTCGA-------A",
    "GTGAGCTA-------ACTTTT------AGAGGCAGCAGTCGA-------A",
    "GTGACCCA-------ACCTTT-----TGGAGGGAGCTGTCGA-------A",
    "GTGACCTA-------ACTGTA-----AAGAAGGAGCTGCCGA-------A",
    "GTGACCCA-------ACCGTA-----AGGAGGGAGCTGCCGA-------A",
    "GTGACCCA-------ACCGTA-----AGGAGGGAGCTGCCGA-------A",
    "GTGAGGTA-------ACCGCA-----AGGAGCCAGCCGTCGA-------A",
    "GTGAGGTA-------ACCGCA-----AGGAGCCAGCTGCCGA-------A",
)
IMPROVED = (
    "TTCAGATAAATCTTCATTCCATTCGTAACGACTTCCGTTCGACTTGCATG",
    "ACTAATCA-A------TTCTTTAAGCGTAAATTTTCGTTCGACTTGCATG",
    "---------A------TCTTCCG--A-AGAAGATTCGTTCGACTTGCATG",
    "ATGAAATG-------TTTCC---------------CGTTCGACTTGCATG",
    "CCGTCATA-A----C--TTCA-------------TCGTTCGACTTGCATG",
    "GTGGCATA-A----C--CCTTCG---GGGAGTGAGCCGTCGA-----A--",
    "GTGAGCTA-A----C--TTT-T-----AGAGGCAGCAGTCGA-----A--",
    "GTGACCCA-A----C--CTT-T---TG-GAGGGAGCTGTCGA-----A--",
    "GTGACCTA-A----C--TGTA----A-AGAAGGAGCTGCCGA-----A--",
    "GTGACCCA-A----C--CGTA-----AGGAGGGAGCTGCCGA-----A--",
    "GTGACCCA-A----C--CGTA-----AGGAGGGAGCTGCCGA-----A--",
    "GTGAGGTA-A----C--CGCA-----AGGAGCCAGCCGTCGA-----A--",
    "GTGAGGTA-A----C--CGCA-----AGGAGCCAGCTGCCGA-----A--",
)

_FACTS = "seed", "evaluations", "seconds"
_COSTS: dict[str, Any] = {"matrix": "identity", "gap_open": 0, "gap_extend": 2}
_METHODS: dict[str, dict[str, Any]] = {
    "the slides' method": {"method": "slides"},
    "memetic, on the same score": {"objective": "sum-of-pairs", **_COSTS},
    "Pilus's default": {},
}


def reproduce(request: Request) -> Reproduction:
    """Run the slides' method and ours from their first alignment, and score all alike."""
    if request.data:
        raise InputError("this experiment has the slides' own 13 sequences; leave out --data")
    start, improved = ({f"seq{k}": row for k, row in enumerate(x, 1)} for x in (START, IMPROVED))
    judge = refine(start, method="slides", max_evaluations=1, seed=0, progress=False).search

    def judged(name: str, rows: dict[str, str], run: Row) -> dict[str, Any]:
        score = judge.fitness.score(judge.space.encode([rows]), np.zeros(1, np.int64), ())
        counts = (Counter(column) for column in zip(*rows.values(), strict=True))
        matches = sum(n * (n - 1) // 2 for c in counts for letter, n in c.items() if letter != "-")
        facts = {key: run.get(key) for key in _FACTS}
        return {"alignment": name, "score": score.item(), "matches": matches, **facts}

    runs = [judged("slide 23", start, {}), judged("slide 26", improved, {})]
    shown, medians = {"slide 23": start, "slide 26": improved}, {}
    seeds = range(request.seed, request.seed + (1 if request.quick else 9))
    journal = Journal(request.folder)
    journal.claim({"paper": "align", "seed": request.seed, "quick": request.quick})
    for name in _METHODS:
        tasks = {f"{name} {seed}": (start, name, seed) for seed in seeds}
        results = journal.run(_run, tasks, request.workers, request.executor, request.progress)
        runs += [judged(name, result["best"], result) for result in results]
        shown[f"{name}, seed {seeds[0]}"] = results[0]["best"]
        medians[name] = {
            key: float(np.median([run[key] for run in runs[-len(seeds) :]]))
            for key in ("score", "matches", "seconds")
        }
    first, second, theirs = runs[0], runs[1], medians["the slides' method"]
    ours = "; ".join(f"{name} {x['score']:g} ({x['matches']:g})" for name, x in medians.items())
    claims = [
        Claim(
            "Slide 26's alignment improves on slide 23's by 7.5, on a score that is not stated.",
            f"Score (matching pairs): slide 23 {first['score']:g} ({first['matches']}); "
            f"slide 26 {second['score']:g} ({second['matches']}). It has more matches and a lower "
            "score, so the figure cannot be checked.",
            None,
        ),
        Claim(
            "Random gap moves and row crossover improve a program's alignment in 200 generations.",
            f"From {first['score']:g}, the median over {len(seeds)} seed(s) is: {ours}.",
            theirs["score"] > first["score"],
        ),
        Claim("A run takes 50 seconds.", f"It takes {theirs['seconds']:.2g} s here.", None),
    ]
    choices = [
        "The score: over all pairs of rows, match 1, mismatch -1, a residue against a gap -2.",
        "Selection is by roulette on the lead over the worst, with no elitism; the result is the "
        "best ever scored.",
        "A mutation moves one gap of one row, or a spare one from its end; empty columns close up.",
        "Pilus's default maximises consistency, not this score.",
    ]

    def sections() -> list[Section]:
        from pilus.report.page import Section

        return [Section(name, code="\n".join(rows.values())) for name, rows in shown.items()]

    return Reproduction(
        "Multiple alignment by a genetic algorithm", claims, choices, runs, sections
    )


def _run(task: tuple[dict[str, str], str, int]) -> Row:
    start, name, seed = task
    result = refine(start, seed=seed, progress=False, **_METHODS[name])
    return {key: getattr(result, key) for key in ("best", *_FACTS)}
