import random

import numpy as np
import pytest

from copt import InputError
from copt.problems import tables
from copt.problems.tables import parse_table


@pytest.fixture(autouse=True, params=["general", "bulk"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(tables, "BULK_SIZE", 0 if request.param == "bulk" else 10**9)


@pytest.mark.parametrize("header", [True, None])
@pytest.mark.parametrize(
    "text",
    [
        "food,price\nrice,1.5\nbeans,-1200\n",
        "food;price\nrice;1,5\nbeans;-1200",
        "food;price\nrice;1,5\nbeans;−1.200,0\n",
        "food\tprice\nrice\t1,5\nbeans\t-1\u00a0200\n",
        'food,price\nrice,1.5\nbeans,"-1,200.0"\n',
        '"food", "price"\n "rice", "1.5"\n"beans" , -12e2 \n',
        "'food','price'\n'rice','1.5'\n'beans','-1200'\n",
        "Prices,\n,\nfood,price\nrice,1.5\n\nbeans,-1200\n,\n,\n",
        "# Exported today\n# Source: shop\nfood,price\nrice,1.5\nbeans,-1200\n",
        "sep=;\nfood;price\nrice;1.5\nbeans;-1200\n",
        "Food ,PRICE ,\nrice,1.5,\nbeans,-1200,\n",
        "food,price\nrice,1.5,\nbeans,-1200\n\n\n",
    ],
)
def test_untidy_tables_read_as_the_clean_one(text, header):
    table = parse_table(text, "t.csv", header)
    assert table.width == 2
    assert table.cells(table.find("food")) == ["rice", "beans"]
    assert table.numbers(table.find("price")).tolist() == [1.5, -1200]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("a,b\n", 1, "no rows"),
        ("a,b\n1,2\n\n3\n4,5\n", 4, "has 1 cell, but line 1 has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", 3, "has 3 cells"),
        ('a,b\n1,2\n3,"x\n4,5\n6,7\n', 3, "quote"),
        ("a,b\n1,2\n\n3,about 4\n", 4, "'b', 'about 4' is not a number"),
        ("a,b\n1,2\n3,\n", 3, "is empty"),
        ("a,b\n1,2\n3,NaN\n", 3, "holds 'NaN'"),
        ("a,b\n1,2\n3,1e999\n", 3, "not a finite"),
        ("a,b\n1,2\n3,1_0\n", 3, "not a number"),
        ("a,b\n1,2\n3,10²\n", 3, "not a number"),
        ("a;b\n1;2\n3;1,234\n", 3, "may mean 1234 or 1.234"),
        ("a;b\n1,5;2\n3;1.234\n", 3, "may mean 1234 or 1.234"),
        ("a;b\n1;2,5\n3;1.5\n", 3, "decimal mark"),
        ("a,b\nx,2\ny,3\nTotal,5\n", 4, "totals"),
        ("b,b\n1,2\n", 1, "2 columns are named"),
        ("a,bb\n1,2\n", 1, "did you mean 'bb'"),
    ],
)
def test_faults_name_their_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        table = parse_table(text, "t.csv")
        table.numbers(table.find("b"))
    assert (raised.value.file, raised.value.line) == ("t.csv", line)


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("1.5,2,a\n2.5,3,b\n", None),
        ("x,y\n1,2\n", ["x", "y"]),
        ("name,2019,2020\nx,1.5,2\ny,2,3\n", ["name", "2019", "2020"]),
        ("size,2019,2020\n1,1.5,2\n2,2,3\n", ["size", "2019", "2020"]),
        ("red,yes\nblue,no\nred,no\n", None),
        ("colour,sold\nblue,no\nred,no\n", ["colour", "sold"]),
        ("5.1,oops,1.4,a\n4.9,3.0,1.4,a\n4.7,3.2,1.3,b\n", None),
        ("0,1,2\n0.5,1.5,1\n0.7,1.1,0\n", ["0", "1", "2"]),
        ("1 2 3\n4  5 6\n", None),
    ],
)
def test_a_header_is_recognized(text, header):
    assert parse_table(text, "t.csv", None).header == header


@pytest.mark.parametrize("start", ["", "\ufeff", "Title\r\n\r\n"])
@pytest.mark.parametrize("odd", ["", "\r\n", "NA,NA,\r\n", '7,1,"two\r\nlines"\r\n', "7,−1,c\r\n"])
def test_files_give_what_their_text_does(tmp_path, monkeypatch, start, odd):
    text = f"{start}a,b,c\r\n" + "007,1.5,x\r\n8,,y\r\n" * 80 + odd + "9,2,z\r\n"
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = tables.read_table(tmp_path / "t.csv")
    monkeypatch.setattr(tables, "BULK_SIZE", 10**9)
    plain = tables.read_table(tmp_path / "t.csv")
    assert (table.header, table.lines.tolist()) == (["a", "b", "c"], plain.lines.tolist())
    assert [table.cells(column) for column in range(3)] == [plain.cells(column) for column in range(3)]
    np.testing.assert_array_equal(table.numbers(1, missing=np.nan), plain.numbers(1, missing=np.nan))


def test_other_columns_settle_the_decimal_mark():
    assert parse_table("a;b\n0,5;1,234\n", "t.csv").numbers(1).tolist() == [1.234]


def test_one_column_of_decimal_commas():
    assert parse_table("x\n1,5\n2,25\n", "t.csv").numbers(0).tolist() == [1.5, 2.25]


def test_missing_cells_and_distinct_values():
    table = parse_table("a,b\n x,1\ny,NA\nx ,\n007,?\n", "t.csv")
    np.testing.assert_array_equal(table.numbers(1, missing=np.nan), [1, np.nan, np.nan, np.nan])
    values, codes = table.distinct(0)
    assert (values, codes.tolist()) == (["x", "y", "007"], [0, 1, 0, 2])


def test_a_cell_may_span_lines():
    table = parse_table('a,b\n"two\nlines",1\nc,2\n', "t.csv")
    assert (table.cells(0), table.lines.tolist()) == (["two\nlines", "c"], [2, 4])


def test_mutated_tables_are_read_or_refused():
    rng = random.Random(0)
    for _ in range(300):
        text = list('a,b,c\n1.5,"x, y",2\n-3,z,4e1\n5,w,6\n')
        for _ in range(3):
            text[rng.randrange(len(text))] = rng.choice([*",;\"'\n\t #.", ""])
        try:
            table = parse_table("".join(text)[: rng.randrange(50)], "t.csv", None)
            assert all(len(table.cells(column)) == len(table) for column in range(table.width))
            table.numbers(0)
        except InputError as error:
            assert error.file == "t.csv"
