import json
import re

import pytest

from pilus.cli.main import main
from pilus.formats.fasta import read_fasta
from pilus.formats.motifs import read_matrices
from pilus.motif import discover
from pilus.motif.examples import planted, write_examples

WORD = "GATTACAGGC"


def mirror(text):
    return text.translate(str.maketrans("ACGT", "TGCA"))[::-1]


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(line.split())


def rows(text):
    return [line.split("\t") for line in text.splitlines()]


def test_a_run_writes_its_files_and_resumes(tmp_path):
    assert run("motif peaks.fa --control control.fa --known known.meme --seed 1 --out o") == 0
    record = json.loads((tmp_path / "o/result.json").read_text())
    assert [x["known"].split()[0] for x in record["motifs"]] == ["AP-1", "Gal4"]
    for name in "motifs.meme", "motifs.jaspar":
        assert [x.sites for x in read_matrices(f"o/{name}")] == [
            x["sites"] for x in record["motifs"]
        ]
    assert len(rows((tmp_path / "o/motifs.tsv").read_text())) == 3
    assert "logo (bits)" in (tmp_path / "o/report.html").read_text()
    line = "motif peaks.fa --control control.fa --seed 1 --out p --max-generations 45 --no-report"
    assert run(line) == run("resume p --max-generations 9999 --no-report") == 0
    assert (tmp_path / "p/motifs.meme").read_text() == (tmp_path / "o/motifs.meme").read_text()


def test_finding_nothing_is_normal(tmp_path, capsys):
    assert run("motif control.fa --seed 1 --out o") == run("motif scan o/motifs.meme peaks.fa") == 0
    assert "no significant motif" in capsys.readouterr().out
    assert read_matrices("o/motifs.meme") == read_matrices("o/motifs.jaspar") == []
    assert (tmp_path / "o/sites.bed").read_text() == ""


def test_sites_lie_in_the_genome_on_either_strand(tmp_path):
    genome = "".join(planted(100, 60, {WORD: 0.8}))
    (tmp_path / "g.fa").write_text(f">other\nACGT\n>chr2 a chromosome\n{genome}\n")
    lines = (f"chr2\t{60 * i}\t{60 * i + 60}\tp\t0\t{'+-'[i % 2]}\n" for i in range(100))
    (tmp_path / "p.bed").write_text("".join(lines))
    assert run("motif p.bed --genome g.fa --motifs 1 --seed 1 --out o --no-report") == 0
    consensus = read_matrices("o/motifs.meme")[0].label
    matches = [
        (name, genome[int(a) : int(b)] if strand == "+" else mirror(genome[int(a) : int(b)]))
        for name, a, b, _, _, strand in rows((tmp_path / "o/sites.bed").read_text())
    ]
    assert (
        matches.count(("chr2", consensus)) == genome.count(WORD) + genome.count(mirror(WORD)) > 60
    )


def test_a_wrong_span_gives_places_within_the_sequence():
    named = {f"chr1:{i}-{i + 500}": x for i, x in enumerate(planted(60, 50, {WORD: 1.0}))}
    sites = discover(named, motifs=1, seed=1).sites
    assert len(sites) >= 60
    assert sites["chromosome"].isna().all()


def test_peaks_are_centred_on_their_summits(tmp_path):
    lines = (f"chr1\t{200 * i}\t{200 * i + 100}\t.\t0\t.\t1\t1\t1\t30\n" for i in range(1, 30))
    (tmp_path / "p.narrowPeak").write_text("".join(lines))
    result = discover("p.narrowPeak", genome="genome.fa", peak_width=40, motifs=1)
    assert result.test.names[0] == "chr1:210-250"
    assert set(discover("peaks.fa", peak_width=40, motifs=1).test.bases.known) == {40}


def test_scan_prints_sites_and_states_its_background(capsys):
    assert run("motif scan known.meme peaks.fa --background uniform") == 0
    out, errors = capsys.readouterr()
    assert "A 0.2500" in errors
    head, *sites = rows(out)
    (genome,) = read_fasta("genome.fa").sequences
    assert "Gal4 can have no site" in errors
    peaks = " ".join(read_fasta("peaks.fa").sequences)
    assert len(sites) >= len(re.findall("[AG]TGA[CG]TCA[CT]", peaks)) > 200
    for site in (dict(zip(head, site, strict=True)) for site in sites):
        match = genome[int(site["genome_start"]) : int(site["genome_end"])]
        assert site["match"] == (match if site["genome_strand"] == "+" else mirror(match))
        assert float(site["p_value"]) <= 1e-4
    assert run("motif scan known.meme peaks.bed --genome genome.fa --background uniform --bed") == 0
    assert [x[1] for x in rows(capsys.readouterr().out)] == [x[9] for x in sites]


def test_classify(tmp_path):
    assert run("motif classify peaks.fa --control control.fa --motifs 2 --folds 2 --out o") == 0
    assert json.loads((tmp_path / "o/result.json").read_text())["auc"] > 0.75


def test_reproduce(tmp_path, monkeypatch):
    assert run("reproduce motif --quick --out o") == 0
    claims = json.loads((tmp_path / "o/result.json").read_text())["claims"]
    assert [claim["agrees"] for claim in claims[:2]] == [True, True]
    monkeypatch.setattr("pilus.studies.papers.motif._runs", None)
    assert run("resume o --no-report") == 0
    assert json.loads((tmp_path / "o/result.json").read_text())["claims"] == claims


@pytest.mark.parametrize(
    ("bed", "more", "cause"),
    [
        ("chr1\t0\t50", "", "--genome"),
        ("2\t0\t50", "--genome genome.fa", "wrong genome for 1 of the 1 peaks"),
        ("chr1\t0\t50\n" * 9 + "chrX\t0\t50\n" * 2, "--genome genome.fa", "no 'chrX', but chr1"),
        ("chr1\t0\t999999\n" * 3, "--genome genome.fa", "runs past"),
    ],
)
def test_bad_intervals_exit_2(bed, more, cause, tmp_path, capsys):
    (tmp_path / "x.bed").write_text(bed)
    assert run(f"motif x.bed --out o {more}") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "o").exists()
