import gzip
import subprocess
import sys

import highspy
import numpy as np
import pytest
import scipy.sparse as sparse

from bench.convex_problems import staircase
from copt import InputError
from copt.kernels.csr import to_scipy
from copt.problems.formats.cplex_lp import read_lp
from copt.problems.formats.mps import read_mps
from copt.problems.formats.mps_writer import write_mps

inf = np.inf
MPS = """\
* A remark
NAME          small
OBJSENSE
    MAX
ROWS
 N  gain
 L  cap
 G  need
 E  link
COLUMNS
    x         gain      2.5            cap       1
    x         link      1e-30
    y         gain      -1             need      3
    z         cap       4.0D0          link      -1
RHS
    RHS       gain      7              cap       10
    RHS       need      2
RANGES
    RNG       cap       4              link      -2
BOUNDS
 UP BND       x         8
 MI BND       y
 FX BND       z         0.5
QUADOBJ
    x         x         -2
    x         y         0.5
ENDATA
"""
LP = """\
\\ The same problem
Maximize
 gain: 2.5 x - y - 7 + [ - 2 x ^ 2 + x * y ] / 2
Subject To
 cap: 6 <= x + 4z <= 10
 need: y + 2 y
    >= 2
 link: -1 <= 1e-30 x - z + 1 <= 1
Bounds
 x <= 8
 y free
 z = .5
End
"""
READERS = {".mps": read_mps, ".lp": read_lp}


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".mps", **options):
        path = tmp_path / f"problem{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return READERS[suffix](path, **options)

    return read


def numbers(p):
    parts = to_scipy(p.P).toarray(), p.q, to_scipy(p.A).toarray(), p.lower, p.upper, p.lb, p.ub
    return [part.tolist() for part in parts] + [p.constant, p.maximize]


SMALL = [
    [[-2, 0.5, 0], [0.5, 0, 0], [0, 0, 0]],
    [2.5, -1, 0],
    [[1, 0, 4], [0, 3, 0], [1e-30, 0, -1]],
    *([6, 2, -2], [10, inf, 0], [0, -inf, 0.5], [8, inf, 0.5], -7, True),
]


@pytest.mark.parametrize(("text", "suffix"), [(MPS, ".mps"), (LP, ".lp")])
@pytest.mark.parametrize(
    "save",
    [
        str,
        str.upper,
        str.lower,
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: "\n".join("\t".join(line.split()) for line in text.splitlines()),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{MINUS SIGN}"),
    ],
)
def test_a_file_however_saved_gives_its_numbers(read, text, suffix, save):
    problem = read(save(text), suffix)
    assert numbers(problem) == SMALL
    assert [name.lower() for name in problem.variable_names] == ["x", "y", "z"]
    assert [name.lower() for name in problem.constraint_names] == ["cap", "need", "link"]
    assert problem.messages == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE"),
        ("    RHS   ", "          "),
        (" BND ", "     "),
        ("MI BND       y", "MI y 0"),
        ("need      3", "need      3 $ a remark"),
        ("QUADOBJ", "QSECTION gain"),
        ("QUADOBJ\n", "QMATRIX\n y x 0.5\n"),
        ("MI BND       y", "LO BND y -1e30"),
        ("cap", "c p"),
    ],
)
def test_other_spellings_of_mps(read, old, new):
    assert numbers(read(MPS.replace(old, new))) == SMALL


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("ENDATA\n", "", 26, "without ENDATA"),
        ("BOUNDS", "BOUND", 20, "did you mean 'BOUNDS'"),
        ("need      3", "ned       3", 13, "did you mean 'need'"),
        ("2.5", "2,5", 11, "decimals with a point"),
        ("2.5", "nan", 11, "expected a number"),
        ("2.5", "1_0", 11, "expected a number"),
        ("2.5", "1e999", 11, "finite"),
        ("link      1e-30", "cap       1", 12, "already has a coefficient"),
        ("link      1e-30", "gain      1", 12, "already has a coefficient"),
        ("link      1e-30", "link", 12, "a line of COLUMNS"),
        (" G  need", " G  cap", 8, "already a row"),
        (" G  need", " X  need", 8, "N, L, G or E"),
        ("UP BND       x", "UP BND       w", 21, "not in COLUMNS"),
        ("UP BND", "SC BND", 21, "semi-continuous"),
        ("UP BND", "UI BND", 21, "integer variables (x)"),
        ("need      2", "need      1e30", 8, "infinite"),
        ("ENDATA", " y x 0.5\nENDATA", 27, "mirror image"),
        ("QUADOBJ", "QCMATRIX cap", 24, "quadratic constraints"),
        ("MAX", "MOST", 4, "MAX or MIN"),
        (MPS, "\n", None, "empty"),
    ],
)
def test_bad_mps_names_its_line_and_cause(read, old, new, line, cause):
    with pytest.raises(InputError) as error:
        read(MPS.replace(old, new))
    assert cause in error.value.cause
    assert error.value.line == line


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("End\n", "", 12, "without End"),
        ("Maximize", "max:", 2, "begins with Minimize"),
        ("] / 2", "]", 3, "[ ... ] / 2"),
        (">= 2", ">= 2 z", 7, "end of the line"),
        (">= 2", ">= 2,5", 7, "decimal point"),
        (">= 2", ">= z", 7, "left side"),
        ("y + 2 y", "y 2 y", 6, "expected +"),
        ("y + 2 y", "y + nan y", 6, "a variable"),
        ("y + 2 y", "y + [ y ^ 2 ]", 6, "quadratic constraints"),
        ("need:", "cap:", 6, "already a constraint"),
        ("6 <= x", "6 >= x", 5, "low <= ... <= high"),
        ("End", "General\n y\nEnd", 14, "integer variables (y)"),
        ("End", "SOS\n s: S1:: x:1\nEnd", 14, "not supported"),
        ("Subject To\n", "", 4, "Subject To"),
    ],
)
def test_bad_lp_names_its_line_and_cause(read, old, new, line, cause):
    with pytest.raises(InputError) as error:
        read(LP.replace(old, new), ".lp")
    assert cause in error.value.cause
    assert error.value.line == line


def test_where_readers_disagree_a_message_says_so(read):
    for problem in read(MPS.replace("x         8", "x         -8")), read(LP.replace("<= 8", "<= -8"), ".lp"):
        assert (problem.lb[0], problem.ub[0]) == (0, -8)
        assert "HiGHS" in problem.messages[0]
    problem = read(MPS.replace("QUADOBJ", " UP BND x 3\nQUADOBJ"))
    assert problem.ub[0] == 8
    assert "line 24" in problem.messages[0]


def test_relaxing_keeps_the_bounds_of_integers(read):
    marked = MPS.replace("    x         gain", " m 'MARKER' 'INTORG'\n x gain").replace(
        " UP BND       x         8\n", ""
    )
    assert read(marked, relax=True).ub.tolist() == [1, inf, 0.5]
    problem = read(LP.replace("End", "Binaries\n y\nGeneral\n x\nEnd"), ".lp", relax=True)
    assert (problem.lb.tolist(), problem.ub.tolist()) == ([0, 0, 0.5], [8, 1, 0.5])
    assert "relaxation" in problem.messages[0]


@pytest.mark.parametrize(("text", "suffix"), [(MPS, ".mps"), (LP, ".lp")])
def test_a_damaged_file_is_read_or_refused(read, text, suffix):
    random, refused = np.random.default_rng(0), 0
    for _ in range(400):
        at, length = random.integers(len(text)), random.choice([0, 1, 1, 5, 40, 1000])
        insertion = random.choice(["", "", " ", "\n", "-", "$", "*", "]", ":", "é", "1e999", "\0", "ROWS\n"])
        try:
            p = read(text[:at] + insertion + text[at + length :], suffix)
        except InputError:
            refused += 1
            continue
        assert (len(p.variable_names), len(p.constraint_names)) == to_scipy(p.A).shape[::-1] == (p.n, p.m)
        to_scipy(p.A).check_format(full_check=True)
        assert not np.isnan(np.concatenate([p.q, p.A.data, p.lower, p.upper, p.lb, p.ub])).any()
    assert 100 < refused < 400


def as_highs_reads(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    return highs


def assert_same_as_highs(p, highs):
    lp, hessian = highs.getLp(), highs.getModel().hessian_
    ours = p.q, p.lb, p.ub, p.lower, p.upper, p.constant
    theirs = lp.col_cost_, lp.col_lower_, lp.col_upper_, lp.row_lower_, lp.row_upper_, lp.offset_
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-14, atol=1e-15)
    assert p.maximize == (lp.sense_ == highspy.ObjSense.kMaximize)
    A = sparse.csc_array((lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_), shape=(p.m, p.n))
    assert abs((A - to_scipy(p.A)).data).max(initial=0) <= 1e-9  # HiGHS drops smaller entries
    if len(p.P.data):
        P = sparse.csc_array((hessian.value_, hessian.index_, hessian.start_), shape=(p.n, p.n))
        assert abs((P - sparse.tril(to_scipy(p.P))).data).max(initial=0) <= 1e-9


@pytest.mark.parametrize("quadratic", [False, True])
def test_what_is_written_reads_back_here_and_in_highs(tmp_path, quadratic):
    problem = staircase(40, 5, quadratic).problem
    problem.constant, problem.maximize = 3.25, not quadratic
    problem.variable_names = ["a b", "a_b", "$", "é" * 200, "RHS", *problem.variable_names[5:]]
    problem.constraint_names = ["objective", "'MARKER'", *problem.constraint_names[2:]]
    problem.lb[:4], problem.ub[:4] = [0, -inf, 2, -inf], [-1, inf, 2, -3]
    problem.lower[0], problem.upper[0] = -inf, inf
    assert "'a b' is now a_b" in write_mps(problem, tmp_path / "out.mps")[0]
    write_mps(problem, tmp_path / "out.mps.gz")
    assert gzip.decompress((tmp_path / "out.mps.gz").read_bytes()) == (tmp_path / "out.mps").read_bytes()
    highs = as_highs_reads(tmp_path / "out.mps")
    assert_same_as_highs(problem, highs)
    assert_same_as_highs(read_mps(tmp_path / "out.mps.gz"), highs)


def test_an_lp_file_that_highs_wrote(tmp_path):
    write_mps(staircase(40, 5, quadratic=True).problem, tmp_path / "out.mps")
    (tmp_path / "out.mps").write_text((tmp_path / "out.mps").read_text().replace("[", "(").replace("]", ")"))
    as_highs_reads(tmp_path / "out.mps").writeModel(str(tmp_path / "out.lp"))
    assert_same_as_highs(read_lp(tmp_path / "out.lp"), as_highs_reads(tmp_path / "out.lp"))


@pytest.mark.parametrize(
    "name", ["lp/forplan.mps.gz", "lp/e226.mps.gz", "lp/boeing2.mps.gz", "qp/qcapri.qps.gz"]
)
def test_public_files_read_as_in_highs(public_data, tmp_path, name):
    (tmp_path / "plain.mps").write_bytes(gzip.decompress((public_data / name).read_bytes()))
    assert_same_as_highs(read_mps(public_data / name), as_highs_reads(tmp_path / "plain.mps"))


def test_reading_does_not_import_numba(tmp_path):
    (tmp_path / "p.mps").write_text(MPS)
    code = "import sys, copt; copt.load('p.mps'); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
