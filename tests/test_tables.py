"""Files as people save them."""

import csv
import gzip
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import SegueError
from app.tables import values
from app.tables.reader import read_table

CLEAN = 'id,title,year\n007,"Amélie, où es-tu?",2001\n2,NA,\n3,"Two\nlines",1984\n'
ROWS = [("007", "Amélie, où es-tu?", "2001"), ("2", "NA", None), ("3", "Two\nlines", "1984")]
SEMICOLONS = 'id;title;year\n007;Amélie, où es-tu?;2001\n2;NA;\n3;"Two\nlines";1984\n'


def read(folder, content, name="items.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / name, ["id"], **options)


def column(folder, cells):
    return read(folder, "id\tx\n" + "".join(f"1\t{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        "Our films, as of May\n\n" + CLEAN,
        CLEAN.replace("id,title,year", " ID , Title,YEAR"),
        CLEAN.replace("2,NA,\n", "\n,,\n2, NA\n"),
        CLEAN.replace("year\n", "year,,\r\n").replace("2001\n", "2001,,\r\n"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
    ],
)
def test_a_file_gives_the_clean_files_rows(tmp_path, content):
    table = read(tmp_path, content)
    assert table.frame.select(table.columns).rows() == ROWS


def test_gzip_and_renamed_columns(tmp_path):
    content = gzip.compress(b"id,tmdbId,Name\n1,603,The Matrix\n")
    table = read(tmp_path, content, "a.csv.gz", columns={"id": "tmdbId", "title": "name"})
    assert table.frame.select("id", "title").rows() == [("603", "The Matrix")]


@given(
    st.lists(
        st.text(
            st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.just("\n"), max_size=9
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, titles, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "title"), *enumerate(titles)])
    table = read(tmp_path_factory.mktemp("any"), text.getvalue())
    assert table.frame["title"].to_list() == [title.strip() or None for title in titles]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "items.csv: the file is empty"),
        ("key,title\n1,a\n", "no column 'id'; it has 'key', 'title'"),
        ("id,title,Title\n", "row 1: two columns are named 'title'"),
        ('id,title\n1,"a\nb"\n2,b,c\n', "row 4: 3 cells under 2 columns"),
        ('id,title\n1,a\n2,"open\n3,c\n', "row 3: a quote is not closed"),
        (bytes(range(256)) * 9, "cannot be read as text"),
    ],
)
def test_a_bad_file_names_its_row_and_cause(tmp_path, content, message):
    with pytest.raises(SegueError, match=message):
        read(tmp_path, content)


def test_a_cut_off_archive_is_refused(tmp_path):
    with pytest.raises(SegueError, match=r"a.csv.gz: Compressed file ended"):
        read(tmp_path, gzip.compress(CLEAN.encode())[:-12], "a.csv.gz")


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "3", "N/A"],
        ["1234,5", "3", ""],
        ["1,234.5", "3", "-"],
        ["1.234,5", "3,0", "null"],
    ],
)
def test_numbers_in_any_spelling(tmp_path, cells):
    assert values.numbers(column(tmp_path, cells), "x").to_list() == [1234.5, 3, None]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-02", "2024-03-25T00:00:00Z"],
        ["2024-03-02 01:00:00+01:00", "2024-03-25 00:00:00 UTC"],
        ["1709337600", "1711324800000"],
        ["02/03/2024", "25/03/2024"],
        ["3/2/24", "3/25/24"],
        ["2.3.2024", "25.3.2024"],
        ["2024/03/02", "2024/03/25"],
        ["March 2, 2024", "25 Mar 2024"],
        ["20240302", "20240325"],
        ["45353", "45376"],
    ],
)
def test_dates_in_any_spelling(tmp_path, cells):
    expected = [datetime(2024, 3, day, tzinfo=UTC).timestamp() for day in (2, 25)]
    assert values.times(column(tmp_path, cells), "x").to_list() == expected


def test_a_year_may_be_a_whole_date(tmp_path):
    cells = ["1984", "1984.0", "1984-12-14", "14/12/1984", "December 14, 1984", "-750"]
    assert values.years(column(tmp_path, cells), "x").to_list() == [1984] * 5 + [-750]


@pytest.mark.parametrize(
    ("reader", "cells", "message"),
    [
        (values.numbers, ["1", "1,234"], "row 3: x '1,234' can be read two ways"),
        (values.numbers, ["1", "many"], "row 3: x 'many' is not a number"),
        (values.numbers, ["inf"], "row 2: x 'inf' is not a number"),
        (values.times, ["01/01/2024", "01/02/2024"], "row 3: x '01/02/2024' can be read two ways"),
        (values.years, ["1984", "1e12"], "row 3: x '1e12' is not a year"),
        (values.times, ["1e40"], "row 2: x '1e40' is not a date"),
        (values.times, ["13/01/2024", "01/13/2024"], "is not a date"),
        (values.times, ["2024-01-01", "Tuesday"], "row 3: x 'Tuesday' is not a date"),
    ],
)
def test_an_unclear_value_is_refused(tmp_path, reader, cells, message):
    with pytest.raises(SegueError, match=message):
        reader(column(tmp_path, cells), "x")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id;x;y\n1;1.200;4,5\n", 1200),
        ("id;x;y\n1;1,200;4,5\n", 1.2),
        ("id;x;y\n1;1,200;4.5\n", 1200),
        ("id,x\n1,1.200\n", 1.2),
        ("id,x\n1,$12.50\n", 12.5),
        ("id,x\n1,１２．５\n", 12.5),
    ],
)
def test_the_rest_of_a_file_settles_a_number(tmp_path, content, expected):
    assert values.numbers(read(tmp_path, content), "x").to_list() == [expected]


def test_points_between_semicolons_may_be_thousands(tmp_path):
    with pytest.raises(SegueError, match="can be read two ways"):
        values.numbers(read(tmp_path, "id;x\n1;1.200\n"), "x")
