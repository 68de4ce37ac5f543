import csv
import gzip
import io
import json
import os
import random
import re
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest

import copt
from copt.kernels.csr import to_scipy
from copt.problems.formats.nl_writer import write_nl
from tests.functions import functions_at
from tests.solvers.test_derivatives import N, random_problem

needs_ipopt = pytest.mark.skipif(not shutil.which("ipopt"), reason="needs Ipopt")


def nl_text(body, n=2, m=0, nonzeros="0 0", defined=0):
    """A file whose lines are given as words, with _ for a space."""
    header = f"g3 1 1 0\n {n} {m} 1 0 0\n {m} 1\n 0 0\n {n} {n} {n}\n 0 0 0 1\n"
    header += f" 0 0 0 0 0\n {nonzeros}\n 0 0\n {defined} 0 0 0 0\n"
    return header + "".join(word.replace("_", " ") + "\n" for word in body.split())


# Maximize -(d - 3)^2 - x1^4 with d = 2 x0 + sin(x1), subject to 1 <= x0 x1 + 5 + x1 / 2 <= 6, x0 >= -1, x1 <= 9.
SAMPLE = nl_text(
    "S4_1_scale 0_2.5 V2_1_0 0_2 o41 v1 C0 o0 o2 v0 v1 n5 O0_1 o1 o16 o5 o0 v2 n-3 n2 o5 v1 n4 d1 0_1 x1 1_0.125 "
    "r 0_1_6 b 2_-1 1_9 k1 1 J0_2 0_0 1_0.5 G0_2 0_0 1_0",
    m=1,
    nonzeros="2 2",
    defined=1,
)


def to_binary(text, order="<"):
    header, lines = text.split("\n")[:10], [line.split() for line in text.split("\n")[10:-1]]
    header[0], header[5] = "b3 1 1 0", f" 0 0 {1 + (order == '>')} 1"
    data, segment = "\n".join([*header, ""]).encode(), ""
    for first, *rest in lines:
        if first[0].isalpha():
            key, fields = first[0], [first[1:], *rest] if first[1:] else []
            segment = segment if key in "nov" else key
            if key == "S":
                data += (
                    b"S"
                    + struct.pack(f"{order}3i", *map(int, fields[:2]), len(fields[2]))
                    + fields[2].encode()
                )
                continue
            kinds = "i" * len(fields)
            if key == "n":
                key, kinds = {"5": "sh", "-3": "li"}.get(fields[0], "nd")
        elif segment in "rb":
            key, fields, kinds = first, rest, "d" * len(rest)
        else:
            key, fields, kinds = "", [first, *rest], "i" + "d" * len(rest)
        numbers = [
            float(field) if kind == "d" else int(field) for kind, field in zip(kinds, fields, strict=True)
        ]
        data += key.encode() + struct.pack(order + kinds, *numbers)
    return data


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.nl", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return copt.load(tmp_path / name, **options)

    return read


def written(problem):
    write_nl(problem, stream := io.BytesIO())
    return stream.getvalue()


def ipopt_optimum(path):
    log = subprocess.check_output(["ipopt", path], text=True)
    assert "Optimal Solution Found" in log
    return float(re.search(r"Objective\.+: +\S+ +(\S+)", log)[1])


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (SAMPLE, "a.nl"),
        ("\ufeff" + SAMPLE.replace("\n", "\t# note\r\n").rstrip(), "a.nl"),
        (gzip.compress(SAMPLE.encode(), mtime=0), "a.nl.gz"),
        (to_binary(SAMPLE), "a.nl"),
        (to_binary(SAMPLE, ">"), "a.nl"),
    ],
    ids=["text", "windows", "gzip", "binary", "big-endian"],
)
def test_every_segment_in_every_encoding(read, data, name):
    problem = read(data, name)
    found, d = functions_at(problem, [0.5, 2]), 1 + np.sin(2)
    assert (found.f, found.c[0]) == (pytest.approx(-((d - 3) ** 2) - 16), 2)
    np.testing.assert_allclose(found.gradient, [-4 * (d - 3), -2 * (d - 3) * np.cos(2) - 32])
    assert (problem.maximize, problem.lower[0], problem.upper[0]) == (True, -4, 1)
    np.testing.assert_array_equal(
        [problem.lb, problem.ub, problem.start], [[-1, -np.inf], [np.inf, 9], [np.nan, 0.125]]
    )


@needs_ipopt
def test_ipopt_takes_the_binary_sample_for_the_text(tmp_path):
    (tmp_path / "text.nl").write_text(SAMPLE)
    (tmp_path / "binary.nl").write_bytes(to_binary(SAMPLE))
    assert ipopt_optimum(tmp_path / "binary.nl") == ipopt_optimum(tmp_path / "text.nl")


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("o11 3 v0 v1 n0.5", lambda a, b: min(a, b, 0.5)),
        ("o12 3 v0 n0.5 o15 v1", lambda a, b: max(a, 0.5, abs(b))),
        ("o6 v0 v1", lambda a, b: max(a - b, 0)),
        ("o1 o13 v0 o14 v1", lambda a, b: np.floor(a) - np.ceil(b)),
        ("o54 4 o5 v0 n0 o5 v1 n1 o5 n2 v0 o3 v1 n4", lambda a, b: 1 + b + 2**a + b / 4),
        ("o2 o42 n100 o3 n1 o44 v0", lambda a, b: 2 / np.exp(a)),
        ("o48 v0 v1", np.arctan2),
        ("o35 o22 v0 v1 n1 n2", lambda a, b: 1 if a < b else 2),
        ("o35 o23 v0 v1 n1 n2", lambda a, b: 1 if a <= b else 2),
        ("o35 o28 v0 v1 n1 n2", lambda a, b: 1 if a >= b else 2),
        ("o35 o29 v0 v1 n1 n2", lambda a, b: 1 if a > b else 2),
        ("o35 o20 o24 v0 v1 o22 v1 n0 v0 n2", lambda a, b: a if a == b or b < 0 else 2),
        ("o35 o21 o30 v0 v1 o34 o22 v1 n0 v0 n2", lambda a, b: a if a != b and not b < 0 else 2),
    ],
)
def test_operators(read, expression, function):
    problem = read(nl_text(f"O0_0 {expression} b 3 3"))
    for copy in (problem, read(written(problem))):
        for point in ([0.3, 1.7], [1.7, -0.4], [0.8, 0.8]):
            assert functions_at(copy, point).f == pytest.approx(function(*point))


def test_a_branch_that_is_not_taken_may_be_undefined(read):
    problem = read(nl_text("O0_0 o35 o29 v0 n0 o2 v1 o39 v0 o2 v0 v1 b 3 3"))  # b sqrt(a) if a > 0 else a b
    found = functions_at(problem, [-2, 3])
    assert (found.f, found.gradient.tolist(), found.hessian.tolist()) == (-6, [3, -2], [[0, 1], [1, 0]])


def test_linear_and_quadratic_problems_come_out_plain(read):
    problem = read(nl_text("V2_2_0 0_1 1_-1 n1 C0 o2 n3 v2 O0_0 o5 v2 n2 r 1_9 b 3 3", m=1, defined=1))
    assert problem.nonlinear is None
    assert (to_scipy(problem.A).toarray().tolist(), problem.upper.tolist()) == ([[3, -3]], [6])
    assert (to_scipy(problem.P).toarray().tolist(), problem.q.tolist(), problem.constant) == (
        [[2, -2], [-2, 2]],
        [2, -2],
        1,
    )


def test_numbers_are_rounded_correctly(read):
    chance = random.Random(0)
    words = [
        f"{chance.uniform(-9, 9) * 10 ** chance.randint(-30, 15):.{chance.randint(1, 19)}{chance.choice('efg')}}"
        for _ in range(3000)
    ]
    problem = read(nl_text("O0_0 n0 b " + " ".join(f"2_{word}" for word in words), n=len(words)))
    assert problem.lb.tolist() == list(map(float, words))


def test_deep_nesting_and_doubling_definitions(read):
    assert functions_at(read(written(read(nl_text("O0_0 " + "o15 " * 20_000 + "v0 b 3 3")))), [-2, 0]).f == 2
    chain = " ".join(f"V{k + 2}_0_0 o0 v{k + 1} v{k + 1}" for k in range(60))
    assert read(nl_text(f"{chain} O0_0 v61 b 3 3", defined=60)).q.tolist() == [0, 2.0**60]


def test_a_model_that_pyomo_writes(tmp_path):
    pyo = pytest.importorskip("pyomo.environ")
    m = pyo.ConcreteModel()
    m.x = pyo.Var("abc", bounds=(0, 9), initialize={"a": 0.5, "b": 1.5, "c": 2.5})
    m.k = pyo.Var(within=pyo.Integers, initialize=2)
    m.d = pyo.Expression(expr=pyo.exp(m.x["a"] * m.x["b"]) + 2 * m.x["c"])
    m.cost = pyo.Objective(expr=m.d**2 + abs(m.x["b"] - 2) + m.k, sense=pyo.maximize)
    m.row = pyo.Constraint(expr=pyo.Expr_if(m.x["a"] <= 1, pyo.log10(m.d), m.x["c"]) + pyo.asinh(m.d) <= 4)
    m.write(str(tmp_path / "a.nl"), io_options={"symbolic_solver_labels": True})
    with pytest.raises(copt.InputError, match=r"integer variables \(k\).*--relax"):
        copt.load(tmp_path / "a.nl")
    problem = copt.load(tmp_path / "a.nl", relax=True)
    found = functions_at(problem, problem.start)
    assert dict(zip(problem.variable_names, problem.start, strict=True)) == {
        "x[a]": 0.5,
        "x[b]": 1.5,
        "x[c]": 2.5,
        "k": 2,
    }
    assert (found.f, found.c[0]) == pytest.approx((pyo.value(m.cost), pyo.value(m.row.body)))
    assert list(problem.constraint_names) == ["row"]


@pytest.mark.parametrize(
    ("old", "new", "words", "line"),
    [
        ("g3", "x3", "not an .nl file", 1),
        (" 2 1 1 0 0", " 2000000000000 1 1 0 0", "more than the file can hold", 2),
        (" 1 1\n", " 1 1 1 0 0 0\n", "complementarity", 3),
        (" 0 0 0 1", " 0 1 0 1", "imported functions", 6),
        ("scale", "sosno", "special ordered sets", 11),
        ("o41", "o4", "o4 (mod) is not supported", 15),
        ("o41\nv1", "o41\nv2", "before it is defined", 16),
        ("o41\nv1", "o41\nv3", "3 is outside the range", 16),
        ("n5", "n5,5", "expected a number, not '5,5'", 22),
        ("n5", "nnan", "expected a number", 22),
        ("G0 2\n0 0\n1 0\n", "", "cut short", 8),
        ("G0 2\n0 0\n1 0\n", "G0 2\n0 0\n", "ends too early", 49),
    ],
)
def test_a_faulty_file_is_explained(read, old, new, words, line):
    with pytest.raises(copt.InputError) as caught:
        read(SAMPLE.replace(old, new, 1))
    assert words in caught.value.cause and caught.value.line == line


@pytest.mark.parametrize("data", [SAMPLE.encode(), to_binary(SAMPLE)], ids=["text", "binary"])
def test_truncated_and_mutated_files(read, data):
    for length in range(len(data) - 1):
        with pytest.raises(copt.InputError):
            read(data[:length])
    chance, refusals = random.Random(0), 0
    for _ in range(600):
        at = chance.randrange(len(data))
        try:
            problem = read(data[:at] + bytes([chance.choice(b"0123459-\n\0\1\xffnovVCJ")]) + data[at + 1 :])
            functions_at(problem, np.ones(problem.n))
        except copt.InputError:
            refusals += 1
    assert 100 < refusals < 600


@pytest.mark.parametrize("seed", range(25))
def test_what_is_written_reads_back(read, seed):
    problem, rng = random_problem(seed)[0], np.random.default_rng(seed)
    copy, point, y = read(written(problem)), rng.normal(size=N), rng.normal(size=problem.m)
    for first, second in zip(
        functions_at(problem, point, 1, y), functions_at(copy, point, 1, y), strict=True
    ):
        np.testing.assert_allclose(first, second, rtol=1e-10, atol=1e-11)


@needs_ipopt
@pytest.mark.parametrize(
    ("name", "optimum"), [("lp_multiplier_signs", 223), ("qp_flat_direction", 6), ("shared", 2)]
)
def test_ipopt_solves_what_is_written(cases, tmp_path, name, optimum):
    shared = {
        "variables": {"x": {"start": 1}, "y": {}},
        "define": {"d": "exp(x)"},
        "minimize": "d + 1/d + (y - 1)^2",
        "subject_to": ["d*y <= 5"],
    }
    (tmp_path / "a.nl").write_bytes(
        written(copt.load(shared if name == "shared" else cases / f"{name}.yaml"))
    )
    assert abs(ipopt_optimum(tmp_path / "a.nl")) == pytest.approx(optimum)


@pytest.mark.parametrize("folder", ["nlp-hs", "nlp-cute"])
def test_the_public_sets_have_their_published_sizes(public_data, folder):
    with open(public_data / folder / "reference.tsv") as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            problem = copt.load(public_data / folder / row["file"])
            assert (problem.n, problem.m) == (int(row["variables"]), int(row["constraints"]))


def test_a_first_solve_does_not_wait_for_the_readers_kernels(tmp_path):
    (tmp_path / "a.nl").write_text(SAMPLE)
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_DISABLE_JIT"}
    environment["NUMBA_CACHE_DIR"] = str(tmp_path / "cache")
    output = subprocess.check_output(
        [sys.executable, "-m", "copt.cli", "solve", tmp_path / "a.nl", "--json"], env=environment
    )
    assert json.loads(output)["status"] == "optimal"
    assert not list(tmp_path.rglob("*.nbc"))
