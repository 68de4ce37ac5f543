"""Sets and parameters, in each of their forms."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import copt
from copt.kernels.csr import to_scipy

SETS = "sets: {A: [p, q], B: [u, v, w], T: 1..3}\nparameters:\n  n: 2\n"
WIDE = "name,w,note,u,v\nq,6,fine,4,5\nother,,,,\np,3,good,1,2"
LONG = "value,b,a\n" + "\n".join(
    f"{3 * i + j + 1},{b},{a}" for j, b in enumerate("uvw") for i, a in enumerate("pq")
)


def using(spec):
    """A problem whose upper limits are the entries of the parameter."""
    return f"{SETS}  d: {spec}\nvariables: {{x: {{}}}}\nsubject_to: [x <= d]"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("1e-6", [1e-6]),
        ("010", [10]),
        (".inf", [np.inf]),
        ("2*n + 1/4", [4.25]),
        ("[[1, 1/2], [n, −4]]", [1, 0.5, 2, -4]),
        ("t^2 for t in T", [1, 4, 9]),
        ("{over: A, values: 7}", [7, 7]),
        ("{over: A, values: {q: 2, p: 1}}", [1, 2]),
        ("{over: A, values: {q: 2}, default: 9}", [9, 2]),
        ("{over: T, values: 2*t for t in T if t > 1, default: 0}", [0, 4, 6]),
        ("{over: 0..n, values: [5, 6, 7]}", [5, 6, 7]),
        ("{over: [A, B], values: [[1, 2, 3], [4, 5, 6]]}", range(1, 7)),
        ("{over: [A, B], values: {q: {u: 4, v: 5, w: 6}, p: [1, 2, 3]}}", range(1, 7)),
        ("{over: [A, B], file: wide.csv}", range(1, 7)),
        ("{over: A, file: wide.csv, column: w}", [3, 6]),
        ("{over: [A, B], file: long.csv, column: value, key: [a, b]}", range(1, 7)),
        ("{over: [B, A], file: long.csv, column: value}", [1, 4, 2, 5, 3, 6]),
        ("{over: [A, B], file: long.csv, column: value}", range(1, 7)),
        ("{file: long.csv, column: value}", [1, 4, 2, 5, 3, 6]),
        ("{file: wide.csv, column: u, default: -1}", [4, -1, 1]),
        ("{over: T, file: gaps.csv, default: 0}", [5, 0, 0]),
        ("{file: matrix.csv}", range(6)),
        ("{over: [A, B], file: matrix.csv}", range(6)),
        ("{over: T, file: column.csv}", [7, 8, 9]),
    ],
)
def test_each_form_of_a_parameter(read, spec, expected):
    files = {"wide_csv": WIDE, "long_csv": LONG, "gaps_csv": "t,d\n1,5\n2,", "matrix_csv": "0,1,2\n3.0,4,5"}
    assert read(using(spec), **files, column_csv="7\n8\n9").upper.tolist() == list(expected)


@pytest.mark.parametrize("name", ["m.npy", "m.npz", "m.mtx", "m.csv"])
@pytest.mark.parametrize("columns", [1, 3])
def test_array_files(read, tmp_path, name, columns):
    M = np.arange(2.0 * columns).reshape(2, columns)
    np.save(tmp_path / "m.npy", M)
    scipy.sparse.save_npz(tmp_path / "m.npz", scipy.sparse.csc_matrix(M))
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(M))
    np.savetxt(tmp_path / "m.csv", M, delimiter=",")
    problem = read(
        f"parameters: {{M: {{file: {name}}}}}\nvariables: {{x: {{size: 2}}}}\nsubject_to: [x @ M <= 1]"
    )
    assert to_scipy(problem.A).toarray().tolist() == M.T.tolist()
    assert problem.constraint_names[0] == ("c1" if columns == 1 else "c1[0]")  # one column is a vector
    assert problem.sources == [tmp_path / "model.yaml", tmp_path / name]


def test_a_set_from_a_column_keeps_distinct_values_in_first_seen_order(read):
    problem = read(
        """
        sets:
          To: {file: arcs.csv, column: to}
          Arc: {file: arcs.csv, columns: [from, to]}
        parameters:
          cost: {over: Arc, file: arcs.csv, column: cost}
        variables: {x: {over: To}, y: {over: Arc, upper: cost}}
        """,
        arcs_csv="cost,to,from\n1,z,a\n2,b,a\n3,z,b",
    )
    assert list(problem.variable_names) == ["x[z]", "x[b]", "y[a,z]", "y[a,b]", "y[b,z]"]
    assert problem.ub[2:].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("table", "words", "line"),
    [
        ("a,d\np,1\nq,2\np,3", "'p' is repeated from line 2", 4),
        ("a,d\np,1", "no row for 'q'", 1),
        ("a,d\np,1\nQ,2", "'Q' matches no member", 3),
        ("a,d\np,1\nq,", "the cell is empty", 3),
        ("a,d\np,1\nq,NaN", "holds 'NaN'", 3),
        ("a,d\np,1\nq,2 kg", "'2 kg' is not a number", 3),
        ("a,d\np,1\n,2", "a label is needed", 3),
        ("a,d\np,1\nq,2,3", "3 cells", 3),
        ("a,dd\np,1\nq,2", "did you mean 'dd'", 1),
    ],
)
def test_a_faulty_table_names_its_line(refused, table, words, line):
    refused(using("{over: A, file: t.csv, column: d}"), words, file="t.csv", line=line, t_csv=table)


def test_a_decimal_comma_in_a_matrix_market_file_is_not_cut_off(refused):
    matrix = "%%MatrixMarket matrix coordinate real general\n% a, b\n2 2 1\n1 1 1,5"
    refused(using("{file: m.mtx}"), "decimal point", file="m.mtx", line=4, m_mtx=matrix)


def test_a_wide_table_needs_a_column_for_each_member(refused):
    spec = using("{over: [A, B], file: t.csv}")
    refused(spec, "no column for 'w'", file="t.csv", line=1, t_csv="a,u,v\np,1,2\nq,3,4")
    refused(spec, "name its `column:`", file="t.csv", line=1, t_csv=LONG)


def test_a_default_does_not_hide_a_misspelt_key(read, refused):
    spec = using("{over: A, file: t.csv, column: d, default: 0}")
    refused(spec, "'Q' is spelt 'q'", file="t.csv", line=3, t_csv="a,d\np,1\nQ,2")
    assert "'qq' matches no member" in read(spec, t_csv="a,d\np,1\nqq,2").messages[0]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (".nan", "NaN"),
        ("1,5", "decimal point"),
        ("[1,000, 5]", "commas"),
        ("max(5, 1,000)", "commas"),
        ("2024-01-15", "a date"),
        ("{over: A, values: [1]}", "this is a vector of 1"),
        ("[1, 2x]", "2*x"),
        ("[[1, 2], [3]]", "not a list of 2"),
        ("{p: 1, q: 2}", "{over: SET, values:"),
        ("{over: A, value: 1}", "did you mean 'values'"),
        ("{over: A, values: [1, 2, 3]}", "a vector of 2 (A) is needed, but this is a vector of 3"),
        ("{over: A, values: {p: 1}}", "no value for 'q'"),
        ("{over: A, values: {p: 1, qq: 2}}", "did you mean 'q'"),
        ("{over: A, values: {p: 1,5, q: 2}}", "decimal point"),
        ("{over: T, values: t for t in 1..2}", "no value for '3'"),
        ("{over: T, values: t for t in 0..3}", "0 is not in T"),
        ("{over: AA, values: 1}", "did you mean 'A'"),
        ("{file: modl.yaml}", "did you mean 'model.yaml'"),
        ("d + 1", "depends on itself"),
        ("2 * x", "x is a variable"),
    ],
)
def test_a_faulty_parameter_is_explained(refused, spec, words):
    refused(using(spec), words, line=4)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("[a, b, a]", "repeated"),
        ("[1..5]", "without brackets"),
        ("5", "1..5"),
        ("[[a, b], c]", "one length"),
        ("1..2.5", "whole number"),
        ("k/2 for k in 1..3", "one label or whole number"),
    ],
)
def test_a_faulty_set_is_explained(refused, spec, words):
    refused(f"variables: {{x: {{over: S}}}}\nsets:\n  S: {spec}", words, line=3)


@pytest.mark.parametrize(("most", "members"), [(1.5, ["x[b]"]), (0, [])])
def test_a_set_from_a_loop(read, most, members):
    text = (
        "sets:\n  F: [a, b]\n  Cheap: f for f in F if price[f] < most\nvariables: {x: {over: Cheap}, y: {}}\n"
    )
    problem = read(text + "parameters: {most: 9, price: {over: F, values: [2, 1]}}", set={"most": most})
    assert list(problem.variable_names) == [*members, "y"]


def test_many_sets_with_one_misspelt_size(refused):
    sets = "".join(f"  S{k}: 1..nn\n" for k in range(30))
    refused(f"parameters: {{n: 3}}\nvariables: [x]\nsets:\n{sets}", "did you mean 'n'", line=4)


def test_declarations_may_come_in_any_order(read):
    text = "variables: {x: {over: T}}\nsets: {T: 1..sum(c)}\nparameters: {n: 2*pi // 3, c: [n, 1]}"
    assert read(text).n == 3


def test_damaged_array_files_are_refused(refused, tmp_path):
    np.save(tmp_path / "code.npy", np.array([print], object))
    np.save(tmp_path / "nan.npy", [1, np.nan])
    with open(tmp_path / "huge.npy", "wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    np.savez(tmp_path / "wild.npz", format="csr", shape=[2, 2], indptr=[0, 1, 1], indices=[99], data=[1.0])
    (tmp_path / "huge.mtx").write_text("%%MatrixMarket matrix array real general\n1000000 1000000\n1\n")
    for name, words in [
        ("code.npy", "not a whole"),
        ("nan.npy", "NaN"),
        ("huge.npy", "too many"),
        ("wild.npz", "not a whole"),
        ("huge.mtx", "too many"),
    ]:
        refused(using(f"{{file: {name}}}"), words, file=name, line=None)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, [1, 1]),
        ({"N": "3"}, [1, 1, 1]),
        ({"N": 1, "cap": "N + 4"}, [5]),
        ({"cap": "[3, 4]"}, [3, 4]),
        ({"cap": np.array([3, 4])}, [3, 4]),
        ({"cap": "{2: 8, 1: 9}"}, [9, 8]),
        ({"cap[2]": "6"}, [1, 6]),
        ({"T": "[a, b, c]"}, [1, 1, 1]),
    ],
)
def test_set_applies_before_anything_is_computed(read, values, expected):
    text = "sets: {T: 1..N}\nparameters: {N: 2, cap: {over: T, values: 1}}\nvariables: {x: {over: T, upper: cap}}"
    assert read(text, set=values).ub.tolist() == expected


@pytest.mark.parametrize(
    ("values", "words"), [({"caps": 1}, "did you mean 'cap'"), ({"cap": "1,5"}, "value set for cap")]
)
def test_a_faulty_set_value_is_explained(read, values, words):
    with pytest.raises(copt.InputError, match=words) as caught:
        read("parameters: {cap: 1}\nvariables: {x: {upper: cap}}", set=values)
    assert caught.value.line is None
