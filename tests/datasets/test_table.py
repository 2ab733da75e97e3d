import json

import pyarrow
import pytest
from pyarrow import parquet

from jldvideo import JldError
from jldvideo.datasets.rated import read_study

CLEAN = 'reference,distorted,mos\na.mp4,"b, é.mp4",4.5\na.mp4,sub/c.mp4,1.25\n'
ROWS = [
    {"reference": "a.mp4", "distorted": "b, é.mp4", "mos": 4.5},
    {"reference": "a.mp4", "distorted": "sub/c.mp4", "mos": 1.25},
]


def rows_of(path):
    return [(item.reference, item.distorted, item.mos) for item in read_study(path).items]


def expected(folder):
    return [(str(folder / row["reference"]), str(folder / row["distorted"]), row["mos"]) for row in ROWS]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nReference;Distorted;MOS\na.mp4;b, é.mp4;4,5\na.mp4;sub\\c.mp4;1,25\n",
        "Week 3, all\n\n mos \tDISTORTED\treference\t\n4.5\tb, é.mp4\t a.mp4 \t\n\t\t\t\n1.25\tsub/c.mp4\ta.mp4\t",
        CLEAN.replace("4.5\n", "4.5\n,,\nreference,distorted,mos\n"),
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    assert rows_of(tmp_path / "pairs.csv") == expected(tmp_path)


def test_json_lines_and_parquet(tmp_path):
    (tmp_path / "pairs.JSONL").write_text("\n\n".join(map(json.dumps, ROWS)))
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "pairs.parquet")
    assert rows_of(tmp_path / "pairs.JSONL") == rows_of(tmp_path / "pairs.parquet") == expected(tmp_path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.replace('"', "").encode(), "line 2: has more cells"),
        (CLEAN.replace("1.25", "good").encode(), "line 3: mos is 'good'"),
        (b"reference;distorted;mos\na;b;1,250\n", "line 2: '1,250' is ambiguous"),
        (CLEAN.replace("mos", "mos,MOS").encode(), "two columns"),
        (CLEAN.replace("mos", "score").encode(), "header row with the columns mos"),
        (b"name,mos,vmaf\na,4,90\nb,2,50\nTotal,6,140\n", "line 4: 'Total'"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"reference,distorted,mos\n", "no rows"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(data, cause, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(data)
    with pytest.raises(JldError, match=rf"pairs\.csv.*{cause}"):
        read_study(tmp_path / "pairs.csv")


def test_no_column_of_scores_is_dropped_for_its_spelling(tmp_path):
    text = "name;codec;mos;rate;loss\na;HEVC;4;1 500,5;\u22122\nb;hevc;2;12\u00a0000;\u22123\n"
    (tmp_path / "scores.csv").write_text(text, encoding="utf-8")
    found = [(item.codec, item.scores) for item in read_study(tmp_path / "scores.csv").items]
    assert found == [("HEVC", {"rate": 1500.5, "loss": -2}), ("HEVC", {"rate": 12000, "loss": -3})]
