"""Long and many sequences, adding, strands, frames and trimming."""

import json
from itertools import count as counting
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from Bio.Data.CodonTable import unambiguous_dna_by_id
from Bio.Seq import reverse_complement
from hypothesis import given, settings
from hypothesis import strategies as st

from contract import assert_repeatable
from pilus.align import plan, refine, refinement, score
from pilus.align.data import frames
from pilus.align.examples import simulate, unaligned
from pilus.align.objectives import consistency
from pilus.align.objectives.evidence import Comparison
from pilus.align.pairs import library, words
from pilus.align.profiles import grouping, homology, insertions, progressive
from pilus.cli.main import main
from pilus.engine import runner
from pilus.formats.alignments import read_alignment

GENES = simulate(12, 900, seed=4, protein=False, branch=0.04)


def random_letters(length, letters="ACGT", seed=0):
    return "".join(np.random.default_rng(seed).choice(list(letters), length))


def without_empty_columns(rows):
    columns = [column for column in zip(*rows.values(), strict=True) if set(column) != {"-"}]
    return dict(zip(rows, map("".join, zip(*columns, strict=True)), strict=True))


def fasta(path, rows):
    path.write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    return str(path)


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(grouping, "BUCKET", 30)
    monkeypatch.setattr(progressive, "TASK_COLUMNS", 600)


def test_genomes_need_no_search():
    truth = simulate(8, 20_000, seed=1, protein=False, branch=0.01)
    result = refine(unaligned(truth))
    assert (result.method, result.turned, result.unrelated) == ("progressive", [], [])
    assert score(result.best, truth).sp > 0.998


def test_runs_of_n_ragged_ends_and_long_gaps_stay_in_place():
    whole = random_letters(12_000)
    rows = {
        "whole": whole,
        "masked": whole[:3000] + "N" * 700 + whole[3700:3760] + "N" * 2500 + whole[6260:],
        "other": "N" * 50 + whole[50:3500] + "N" * 400 + whole[3900:11_900] + "N" * 100,
        "ragged": "-" * 37 + whole[37:11_000] + "-" * 1000,
        "fragment": "-" * 9000 + whole[9000:9200] + "-" * 2800,
    }
    assert refine(unaligned(rows)).best == rows
    rows = {"whole": whole, "spliced": whole[:2000] + "-" * 7000 + whole[9000:]}
    assert score(refine(unaligned(rows)).best, rows).sp > 0.999


@pytest.mark.parametrize(("protein", "count"), [(False, 20), (False, 150), (True, 20)])
def test_fragments_join_the_sequence_that_holds_them(protein, count, monkeypatch):
    monkeypatch.setattr(progressive, "TASK_COLUMNS", 5000)
    full = list(simulate(6, 900, seed=4, protein=protein, branch=0.03).values())
    width, rows = len(full[0]), {"whole": full[0]}
    for k, start in enumerate(np.random.default_rng(1).integers(width - 120, size=count)):
        rows[f"part{k}"] = ("-" * start + full[k % 6][start : start + 120]).ljust(width, "-")
    assert score(refine(unaligned(rows), seed=1).best, rows).sp > 0.97


def test_a_row_of_unknown_letters_adds_no_columns():
    rows = unaligned(GENES)
    result = refine(rows | {"failed": "N" * 700})
    assert len(result.confidence) < len(refine(rows).confidence) + 10


def test_many_sequences_go_through_buckets_and_clusters(small_tasks):
    truth = simulate(300, 120, seed=2, branch=0.05)
    result = refine(unaligned(truth), method="progressive")
    assert unaligned(result.best) == unaligned(truth)
    assert score(result.best, truth).sp > 0.9
    same = dict.fromkeys(map(str, range(200)), truth["seq1"].replace("-", ""))
    assert refine(same, method="progressive").best == same


@pytest.mark.parametrize("way", ["progressive", "add", "doubt"])
def test_one_seed_one_answer(way, small_tasks, tmp_path, monkeypatch):
    truth = simulate(36 if way == "progressive" else 9, 50, seed=2, branch=0.2)
    data, options = unaligned(truth), {"method": way}
    if way == "add":
        options = {"add": {name: data.pop(name) for name in list(data)[4:]}}
        data = {name: truth[name] for name in data}
    elif way == "doubt":
        monkeypatch.setattr(plan, "is_small", lambda family: False)
        options = {"patience": 3}
        assert refine(data, **options).method == "memetic"
    assert_repeatable(lambda **more: refine(data, seed=1, **options, **more), tmp_path)


@pytest.mark.parametrize("stretches", [1, 3, 6])
@pytest.mark.parametrize("adding", [False, True])
def test_a_run_cut_short_follows_the_anchors(stretches, adding, monkeypatch, tmp_path):
    truth = simulate(16, 20_000, seed=1, protein=False, branch=0.003)
    data, options, looks = unaligned(truth), {"checkpoint": tmp_path}, counting(1)
    if adding:
        options["add"] = {name: data.pop(name) for name in list(data)[::2]}
        data = {name: truth[name] for name in data}

    def attend(self):
        self.loop.reason = "max_time" if next(looks) >= stretches else None
        self.loop.alarm = 0.0 if self.loop.reason else runner.perf_counter() + 1e-3

    with monkeypatch.context() as patch:
        patch.setattr(plan, "HURRY_SECONDS", 0)
        patch.setattr(runner.Runner, "attend", attend)
        rough = refine(data, **options)
    assert rough.stop_reason == "max_time" or stretches > 1
    assert score(rough.best, truth).sp > 0.99
    assert refine(data, **options).best == refine(data, add=options.get("add")).best


def test_a_finished_run_leaves_a_small_checkpoint_that_goes_on(tmp_path, monkeypatch):
    rows, path = unaligned(simulate(30, 100, branch=0.2)), tmp_path / "run.npz"
    first = refine(rows, seed=1, max_generations=2, checkpoint=path)
    assert path.stat().st_size < 150_000
    with monkeypatch.context() as patch:
        patch.setattr(Comparison, "again", None)
        assert refine(rows, max_generations=2, checkpoint=path).details() == first.details()
    later = refine(rows, max_generations=6, checkpoint=path)
    assert later.details() == refine(rows, seed=1, max_generations=6).details()


def test_adding_keeps_the_columns_and_places_fragments():
    old = {name: GENES[name] for name in list(GENES)[::2]}  # with some columns that are empty
    new = {name: GENES[name] for name in list(GENES)[1::2]}
    new["seq2"] = ("-" * 300 + new["seq2"][300:420]).ljust(len(GENES["seq1"]), "-")
    added = unaligned(new) | {"seq4": reverse_complement(unaligned(new)["seq4"])}
    result = refine(old, add=added)
    assert result.turned == ["seq4"] and list(result.best) == [*old, *new]
    assert without_empty_columns({k: result.best[k] for k in old}) == without_empty_columns(old)
    assert score(result.best, old | new).sp > 0.97
    assert score(*({k: x[k] for k in ("seq1", "seq2")} for x in (result.best, old | new))).sp > 0.95


def test_keep_length_lists_what_it_leaves_out(tmp_path, capsys):
    whole = random_letters(200)
    old = fasta(tmp_path / "old.fa", {"ref": whole[:50] + "--" + whole[50:]})
    insert = "".join(sorted(set("ACGT") - set(whole[99:101]))[:1]) * 5
    new = fasta(tmp_path / "new.fa", {"read": whole[60:100] + insert + whole[100:150]})
    out = tmp_path / "out"
    assert main(["align", old, "--add", new, "--keep-length", "--out", str(out)]) == 0
    assert "5 inserted residues are left out" in capsys.readouterr().out
    rows = read_alignment(out / "alignment.fa").sequences
    assert rows == [whole[:50] + "--" + whole[50:], "-" * 62 + whole[60:150] + "-" * 50]
    assert (out / "insertions.tsv").read_text().split()[3:] == ["read", "102", insert]


@pytest.mark.parametrize("branch", [0.01, 0.12])
@pytest.mark.parametrize("turned", [["seq1"], ["seq2", "seq3", "seq9", "seq17"]])
def test_rows_are_turned_to_the_majority(branch, turned):
    rows = unaligned(simulate(20, 500, seed=3, protein=False, branch=branch))
    mixed = rows | {name: reverse_complement(rows[name]) for name in turned}
    result = refine(mixed, method="progressive")
    assert result.turned == turned and unaligned(result.best) == rows
    assert unaligned(refine(mixed, method="progressive", reorient=False).best) == mixed


def test_turning_keeps_case_ambiguity_and_uracil():
    whole = random_letters(80, "ACGU")
    back = reverse_complement(whole.replace("U", "T")).replace("T", "U")
    rows = refine({"a": whole, "b": whole, "c": "aRnB" + back}).best
    assert rows["c"] == whole + "VnYu"


@pytest.mark.parametrize("letters", ["ACGT", "ARNDCQEGHILKMFPSTWYV"])
def test_a_stray_row_is_named_in_the_output_and_the_record(letters, tmp_path, capsys):
    rows = unaligned(simulate(8, 300, protein=len(letters) > 4, branch=0.08))
    assert refine(rows).unrelated == []
    path = fasta(tmp_path / "in.fa", rows | {"stray": random_letters(300, letters, 5)})
    assert main(["align", path, "--no-report", "--out", str(tmp_path / "out")]) == 0
    assert "homologous to no other row: stray" in capsys.readouterr().out
    assert json.loads((tmp_path / "out" / "result.json").read_text())["unrelated"] == ["stray"]


def coding(code=1):
    table, rng = unambiguous_dna_by_id[code].forward_table, np.random.default_rng(1)
    codons = {acid: [c for c in sorted(table) if table[c] == acid] for acid in table.values()}
    truth = simulate(7, 200, seed=6, branch=0.05)
    return {
        name: "".join(rng.choice(codons.get(acid, ["---"])) for acid in row)
        for name, row in truth.items()
    }


def test_frames_frameshifts_and_partial_codons_are_found():
    truth = coding()
    assert refine(unaligned(truth), codon=True).frames == {}
    for name, lost in (
        ("seq1", [0]),
        ("seq2", [0, 1, -1]),
        ("seq3", [301]),
        ("seq4", [150, 400, 401]),
    ):
        bases = np.array(list(truth[name]))
        bases[np.flatnonzero(bases != "-")[lost]] = "-"
        truth[name] = "".join(bases)
    result = refine(unaligned(truth), codon=True, seed=1)
    assert unaligned(result.best) == unaligned(truth)
    assert score(result.best, truth).sp > 0.96
    assert [result.frames[name].start for name in sorted(result.frames)] == [3, 2, 1, 1]
    assert result.frames["seq3"].shifts == pytest.approx([301], abs=12)
    assert result.frames["seq4"].shifts == pytest.approx([151, 399], abs=12)
    new = {"new": unaligned(truth)["seq5"][100:400]}
    more = refine(result.best, add=new, codon=True, keep_length=True)
    assert more.frames["new"].start == 3
    assert {name: more.best[name] for name in truth} == result.best
    assert all(a in ("-", b) for a, b in zip(more.best["new"], more.best["seq5"], strict=True))


def test_another_genetic_code():
    rows = unaligned(coding(6))
    assert refine(rows, codon=True, genetic_code=6).frames == {}
    with pytest.warns(UserWarning, match="check --genetic-code"):
        assert refine(rows, codon=True).frames == {}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text("ACGTNa", min_size=1, max_size=40), min_size=2, max_size=5), st.booleans())
@pytest.mark.filterwarnings("ignore:.*stop codons")
def test_any_bases_survive_codons_and_adding(sequences, codon):
    rows = dict(zip("abcde", sequences, strict=False))
    options = {"codon": codon, "alphabet": "dna", "reorient": False}
    result = refine(rows, **options)
    assert unaligned(result.best) == rows
    added = refine(result.best, add={"z": sequences[0][::-1]}, **options)
    assert unaligned(added.best) == rows | {"z": sequences[0][::-1]}
    assert {len(row) for row in added.best.values()} == {len(added.confidence)}


def test_trimmed_columns_go_into_phylo(tmp_path):
    path = fasta(tmp_path / "in.fa", unaligned(simulate(6, 150, protein=False, branch=0.15)))
    out = Path(tmp_path / "out")
    assert main(["align", path, "--trim", "0.8", "--no-report", "--seed=1", "--out", str(out)]) == 0
    whole, trimmed = (read_alignment(out / name) for name in ("alignment.fa", "trimmed.fa"))
    kept = np.flatnonzero(np.loadtxt(out / "confidence.tsv", skiprows=1)[:, 2] >= 0.8)
    assert 0 < len(kept) < len(whole.sequences[0])
    assert trimmed.sequences == ["".join(row[k] for k in kept) for row in whole.sequences]


@pytest.mark.parametrize("joined_columns", [50_000, 100])
def test_insertions_of_added_rows_are_aligned_to_each_other(joined_columns, monkeypatch):
    monkeypatch.setattr(insertions, "JOINED_COLUMNS", joined_columns)
    monkeypatch.setattr(insertions, "STRETCH_COLUMNS", 1)
    whole, extra = random_letters(600), random_letters(90, seed=1)
    forms = {
        "ref": "-" * 90,
        "full": extra,
        "copy": extra,
        "early": extra[:20] + "-" * 12 + extra[32:],
        "late": extra[:60] + "-" * 9 + extra[69:],
    }
    truth = {name: whole[:300] + form + whole[300:] + form[::-1] for name, form in forms.items()}
    new = unaligned(truth)
    result = refine({"ref": new.pop("ref")}, add=new)
    assert len(result.confidence) == 780
    assert score(result.best, truth).sp > 0.995
    assert np.median(result.confidence[300:390]) > 0.9
    assert refine({"ref": whole}, add=new, keep_length=True).best == dict.fromkeys(truth, whole)


def test_a_time_limit_cuts_the_search_for_strands_and_frames(tmp_path, monkeypatch):
    rows = unaligned(coding())
    rows |= {"seq2": rows["seq2"][:301] + rows["seq2"][302:], "seq3": rows["seq3"][1:]}
    rows["seq4"] = reverse_complement(rows["seq4"])
    with monkeypatch.context() as patch:
        patch.setattr(frames, "_best_reading", None)
        patch.setattr(homology, "anchored", None)
        rough = refine(rows, codon=True, seed=1, max_time=1e-9, checkpoint=tmp_path)
    assert (rough.method, rough.frames) == ("rough", {})
    whole = refine(rows, codon=True, seed=1)
    assert (whole.turned, sorted(whole.frames)) == (["seq4"], ["seq2", "seq3"])
    assert refine(rows, codon=True, checkpoint=tmp_path).best == whole.best


@pytest.mark.parametrize("method", ["progressive", "memetic"])
def test_work_that_threads_share_gives_the_same_alignment(method, monkeypatch):
    rows = unaligned(simulate(40, 120, seed=3, protein=False, branch=0.1))
    whole = refine(rows, method=method, seed=1, max_generations=2)
    for module in words, progressive, homology:
        monkeypatch.setattr(module, "SHARED_RESIDUES", 500)
    for module in library, consistency:
        monkeypatch.setattr(module, "SHARED_ENTRIES", 5000)
    shared = refine(rows, method=method, seed=1, max_generations=2, workers=3)
    assert shared.best == whole.best
    assert shared.fitness == pytest.approx(whole.fitness)


def test_long_rows_get_fewer_workers_if_memory_is_short(monkeypatch):
    used = []
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**27))
    monkeypatch.setattr(refinement, "_refine", lambda _, options: used.append(options.workers))
    for length in 300, 20_000:
        refine(dict.fromkeys("ab", random_letters(length)), workers=16)
    assert used == [16, 3]
