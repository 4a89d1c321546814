import pytest

from pilus.errors import InputError
from pilus.formats.bed import Interval, interval_in, is_bed, parse_bed

ROWS = "chr1\t10\t50\ta peak\t0\t-\nchr2\t0\t30\t.\t0\t.\t1.5\t2\t3\t12\n"


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS.replace("\t", ";"),
        ROWS.replace("\t", ",").replace("chr1", '"chr1"'),
        "track name=x\n# made today\n\n" + ROWS + "\n",
        "My peaks\nchrom\tstart\tend\n" + ROWS,
        ROWS.replace("a peak", "peak").replace("\t", "  "),
    ],
)
def test_bed_and_narrowpeak(text):
    assert is_bed(text)
    assert parse_bed(text, "x") == [
        Interval("chr1", 10, 50, reverse=True, score=0),
        Interval("chr2", 0, 30, summit=12, score=0, signal=1.5),
    ]


@pytest.mark.parametrize("row", ["chr1\t5", "chr1\t9\t3", "chr1\t-4\t3", "chr1\t1e+05\t100100"])
def test_a_bad_row_is_never_skipped(row):
    with pytest.raises(InputError, match="x, line 3"):
        parse_bed(ROWS + row, "x")
    with pytest.raises(InputError, match="x, line 1"):
        parse_bed(row + "\n" + ROWS, "x")


def test_fasta_is_not_bed():
    assert not is_bed(">chr1 10 50\nACGT\n")


@pytest.mark.parametrize(
    ("name", "interval"),
    [
        ("chr1:100-110", Interval("chr1", 100, 110)),
        ("chr1:101-110", Interval("chr1", 100, 110)),
        ("chr1:101-110/rc", Interval("chr1", 100, 110, True)),
        ("peak::chrX:1,000-1,010(-)", Interval("chrX", 1000, 1010, True)),
        ("hg19_chr9_100_110_+", Interval("chr9", 100, 110, False)),
        ("mm9_chr1_random_101_110_-", Interval("chr1_random", 100, 110, True)),
        ("mm9_chr1_100_600_+", None),
        ("chr1:100-600", None),
        ("chr1:0-9", None),
        ("peak_7", None),
    ],
)
def test_a_name_is_genomic_only_if_its_span_is_the_length(name, interval):
    assert interval_in(name, 10) == interval
