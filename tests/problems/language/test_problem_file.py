import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import copt
import copt.problems.examples
from tests.functions import rows_of

INF = np.inf
EXAMPLES = Path(copt.problems.examples.__file__).parent


def test_rows_are_the_left_side_minus_the_right_as_typed(read):
    problem = read(
        """
        variables: {x: {lower: 0, start: 1}, y: }
        maximize: 2*x + 5
        subject_to:
          a: x + 1 <= 4 - 2*y
          b: 3 ≥ x
          c: (x = y)
          d: 1 <= x + y + 1 <= 9
          e: 9 >= x >= 1
          f: x <= inf
          g: x == 1 if 1 > 2 else y
        """
    )
    assert rows_of(problem) == {
        "a": (-INF, {"x": 1, "y": 2}, 3),
        "b": (-3, {"x": -1}, INF),
        "c": (0, {"x": 1, "y": -1}, 0),
        "d": (0, {"x": 1, "y": 1}, 8),
        "e": (1, {"x": 1}, 9),
        "f": (-INF, {"x": 1}, INF),
        "g": (0, {"x": 1, "y": -1}, 0),
    }
    assert (problem.maximize, problem.constant, problem.q.tolist(), problem.name) == (
        True,
        5,
        [2, 0],
        "model",
    )


def test_names_are_row_major_and_labels_stay_as_typed(read):
    problem = read(
        """
        sets: {S: [007, 1.10, no, 7]}
        parameters: {lambda: 1e-6}
        variables: {x: {over: S, lower: lambda}, Y: {size: [2, 2]}, Z: {size: [2, 2], symmetric: true}}
        subject_to:
          - Y <= Z
          - x[s] >= Y[0] for s in S if s == 'no'
        """
    )
    variables = [
        "x[007]",
        "x[1.10]",
        "x[no]",
        "x[7]",
        "Y[0,0]",
        "Y[0,1]",
        "Y[1,0]",
        "Y[1,1]",
        "Z[0,0]",
        "Z[0,1]",
        "Z[1,1]",
    ]
    assert list(problem.variable_names) == problem.variable_names[:] == variables
    assert list(problem.constraint_names) == [
        "c1[0,0]",
        "c1[0,1]",
        "c1[1,0]",
        "c1[1,1]",
        "c2[no,0]",
        "c2[no,1]",
    ]
    assert rows_of(problem)["c1[1,0]"][1] == {"Y[1,0]": 1, "Z[0,1]": -1}
    assert problem.lb[0] == 1e-6
    assert list(pickle.loads(pickle.dumps(problem)).variable_names) == variables


def test_several_objectives_are_weighted(read):
    problem = read(
        "variables: [x, y]\nmaximize: {gain: x}\nminimize: {risk: y, unused: exp(y)}\n"
        "weights: {gain: 2, risk: 3, unused: 0}"
    )
    assert (problem.maximize, problem.q.tolist(), problem.nonlinear) == (True, [2, -3], None)


def test_options_become_keyword_arguments(read):
    problem = read(
        "variables: [x]\noptions:\n  time-limit: 1e2\n  tol: 1e-6\n  no-polish: true\n  method: auto"
    )
    assert problem.options == {"time_limit": 100, "tol": 1e-6, "polish": False, "method": "auto"}
    assert problem.option_lines["tol"] == 4


def test_json_and_anchors(read, tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps({"variables": {"x": {"lower": 1e-7, "upper": None}}}, indent="\t")
    )
    assert copt.load(tmp_path / "a.json").lb.tolist() == [1e-7]
    assert read('{"variables": {"x": {"size": 2, "upper": [null, 3]}}}').ub.tolist() == [INF, 3]
    problem = read("variables:\n  x: &box {lower: 0, upper: 1}\n  y: *box\n  z: {<<: *box, upper: 2}")
    assert (problem.lb.tolist(), problem.ub.tolist()) == ([0, 0, 0], [1, 1, 2])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("variables:\r\n\xa0\xa0é: {}\r\nsubject_to: [−é ≤ 2]".encode(encoding))
    assert rows_of(copt.load(tmp_path / "a.yaml")) == {"c1": (-INF, {"é": -1}, 2)}


HEAD = "sets: {I: 1..2, J: 1..2}\nvariables:\n  x: {over: I}\n  y: {over: J}\n"


@pytest.mark.parametrize(
    ("rest", "words", "line"),
    [
        ("  x: {}", "repeated", 5),
        ("  I: {}", "already a set", 5),
        ("  z: {lowr: 0}", "did you mean 'lower'", 5),
        ("  z: {lower:0}", "space after the colon", 5),
        ("  z: {lower: 0,5}", "decimal point", 5),
        ("  z: {upper: max(1, 2)}", "quotes", 5),
        ("  z: {upper: c[0]}", "quotes", 5),
        ("  z: {lower: inf}", "cannot be inf", 5),
        ("  z: {size: 2, lower: [1, 2, 3]}", "a vector of 2 is needed", 5),
        ("  z: {upper: sum(x)}", "x is a variable", 5),
        ("  z: {size: I}", "over: I", 5),
        ("  z: {size: [2, 2], psd: true}", "`psd`", 5),
        ("  z: {values: [0, 1]}", "`values`", 5),
        ("  z: {integer: true}", "continuous", 5),
        ("\tz: {}", "tabs", 5),
        ("minimise: x", "did you mean 'minimize'", 5),
        ("constraints: []", "did you mean 'subject_to'", 5),
        ("minimize: x", "must be a scalar", 5),
        ("minimize: x[i] for i in I", "sum(...)", 5),
        ("minimize: x @ y", "an axis over I is paired with one over J", 5),
        ("minimize: sum(x + y)", "an axis over I is paired with one over J", 5),
        ("minimize: [1, 2] @ x", "quotes", 5),
        ("minimize: sum(x[0: 1])", "quotes", 5),
        ("minimize: x[0]", "0 is not in I", 5),
        ("minimize: x[1]\nmaximize: x[2]", "name each objective", 6),
        ("minimize:\n  a: x[1]\n  b: x[2]", "need weights", 5),
        ("minimize:\n  cost: x[1]\n  b: x[2]\nweights: {cots: 1, b: 1}", "did you mean 'cost'", 8),
        ("minimize:\n  a: x[1]\n  b: x[2]\nweights: {a: 1}", "b has no weight", 8),
        ("minimize: >\n  x[1]\n  + x[2]\n  + zz\n  + 1", "unknown name 'zz'", 8),
        ("minimize: x[1]\n  + x[2] x[1]\n  + 1", "operator is missing", 6),
        ("minimize: !!python/object/apply:os.system [ls]", "tag", 5),
        ("subject_to:\n  a: x <= 1\n  a: x >= 0", "repeated", 7),
        ("subject_to:\n  a: x < 1", "write <=", 6),
        ("subject_to:\n  a: x =< 1", "write <=", 6),
        ("subject_to:\n  a: x + 1", "<=, >= or ==", 6),
        ("subject_to:\n  a: 0 <= x >= 1", "two-sided", 6),
        ("subject_to:\n  a: x[1] <= x[2] <= 1", "must be constant", 6),
        ("subject_to:\n  a: x >= inf", "infinite limit", 6),
        ("subject_to:\n  a: x[i-1] <= 1 for i in I", "with i = 1: there is no x[0]", 6),
        ("subject_to:\n  a: x[:i] <= 1 for i in I", "differs from member to member", 6),
        ("subject_to:\n  a: diag(x) >> 0", "matrix inequalities", 6),
        ("subject_to:\n  - x[0: 1] <= 1", "quotes", 6),
        ("subject_to: [max(x, 0) <= 1]", "quotes", 5),
        ("define:\n  d[j]: x[i] for i in I", "names of the loops", 6),
        ("---\nminimize: 1", "second document", 6),
    ],
)
def test_a_faulty_file_is_explained_at_its_line(refused, rest, words, line):
    refused(HEAD + rest, words, line=line)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("# nothing", "empty"),
        ("x + y", "mapping"),
        ("name: a", "no `variables:`"),
        ("\0", "not a text file"),
    ],
)
def test_a_file_without_a_problem(refused, text, words):
    refused(text, words, line=1)


def test_a_hundred_thousand_terms_on_one_line(read):
    n = 100_000
    objective = " + ".join(f"{k % 7 + 1}*x[{k}]" for k in range(n))
    assert (read(f"variables: {{x: {{size: {n}}}}}\nminimize: {objective}").q == np.arange(n) % 7 + 1).all()


X = "variables: {x: {}}\n"
RUNAWAY = [
    X + "sets: {S: 1..10^12}",
    "variables: {x: {size: [1000000, 1000000]}}",
    X + "minimize: sum(x for i in 1..10^6 for j in 1..10^6)",
    X + "minimize: sum(x for i in 1..10^6 for j in 1..10^6 if i * j < 5)",
    X + "minimize: sum(x for i in 1..10^6 for j in 1..i)",
    X + "minimize: sum(x * eye(10^6))",
    "variables: {x: {size: 100000}}\nminimize: sum(x) * (sum(x) + x[0])",
    X + "minimize: " + "(" * 100_000 + "x" + ")" * 100_000,
    X + "minimize: " + "-" * 100_000 + "x",
    X + "minimize: x" + ".T" * 100_000,
    X + "parameters: {a: " + "[" * 100_000 + "]" * 100_000 + "}",
    X
    + "parameters:\n  a0: &a0 [1, 1]\n"
    + "".join(f"  a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60)),
    X + "parameters: {a: &a [*a]}",
]
PROGRAM = """
import resource, sys, copt
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print(copt.load(path))
    except copt.InputError as error:
        print(error.cause)
print("numba" in sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_runaway_input_is_refused_within_little_memory_and_time(tmp_path):
    paths = [tmp_path / f"{number}.yaml" for number in range(len(RUNAWAY))]
    for path, text in zip(paths, RUNAWAY, strict=True):
        path.write_text(text)
    *causes, numba = subprocess.check_output([sys.executable, "-c", PROGRAM, *paths], text=True).splitlines()
    assert (len(causes), numba) == (len(RUNAWAY), "False")
    assert [cause for cause in causes if not any(word in cause for word in ("limit", "deep", "alias"))] == []


def test_definitions_that_double_do_not_grow():
    chain = {f"d{k + 1}": f"d{k} + d{k}" for k in range(60)}
    assert copt.load({"variables": ["d0"], "define": chain, "minimize": "d60"}).q.tolist() == [2.0**60]


def test_reading_imports_neither_numba_nor_scipy():
    program = "import sys, copt; copt.load(sys.argv[1]); assert not {'numba', 'scipy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program, EXAMPLES / "portfolio" / "portfolio.yaml"], check=True)


@pytest.mark.parametrize("name", ["diet", "diet-bulk", "factory", "portfolio"])
def test_a_mutated_file_is_read_or_refused(tmp_path, name):
    for source in (EXAMPLES / name).glob("*.csv"):
        (tmp_path / source.name).write_bytes(source.read_bytes())
    text = (EXAMPLES / name / f"{name}.yaml").read_text()
    words, chance, refusals = [*text.split(), *"[]{}(),:'-*@^\n0", "..", "[]", "{}", "~"], random.Random(0), 0
    for _ in range(150):
        at = chance.randrange(text.index("name:"), len(text))
        rest = (
            chance.choice(words) + text[at + chance.choice([0, 1, 4, 12]) :] if chance.random() < 0.9 else ""
        )
        (tmp_path / "a.yaml").write_text(text[:at] + rest)
        try:
            problem = copt.load(tmp_path / "a.yaml")
            assert len(problem.variable_names) == problem.n and problem.A.rows == problem.m
        except copt.InputError as error:
            refusals += 1
            assert error.line, error
    assert 50 < refusals < 150
