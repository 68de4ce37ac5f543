import itertools

import numpy as np
import pytest

import copt
from tests.functions import rows_of

INF = np.inf
NETWORK = """
    sets:
      N: [s, a, t]
      E: [[s, a], [a, t], [s, t]]
    parameters:
      cap: {over: E, values: {[s, a]: 1, "a,t": 2, s: {t: 3}}}
    variables:
      flow: {over: E, lower: 0, upper: cap}
    subject_to:
"""


def test_a_network_balances_through_joins(read):
    problem = read(
        NETWORK
        + "      net: sum(flow[k, j] for (k, j) in E if k == i) == sum(flow[j, i] for j in N if (j, i) in E) for i in N"
    )
    assert problem.ub.tolist() == [1, 2, 3]
    assert rows_of(problem) == {
        "net[s]": (0, {"flow[s,a]": 1, "flow[s,t]": 1}, 0),
        "net[a]": (0, {"flow[s,a]": -1, "flow[a,t]": 1}, 0),
        "net[t]": (0, {"flow[a,t]": -1, "flow[s,t]": -1}, 0),
    }


def test_a_tuple_set_is_one_axis_and_may_have_one_name(read):
    problem = read(NETWORK + "      each: flow[e] <= cap[e] for e in E\n      all: cap @ flow <= 1")
    assert list(problem.constraint_names) == ["each[s,a]", "each[a,t]", "each[s,t]", "all"]
    assert rows_of(problem)["all"][1] == {"flow[s,a]": 1, "flow[a,t]": 2, "flow[s,t]": 3}


@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        ("sum(flow[i, j] for (i, j) in E) <= 1 for i in N", "for (k, j) in E if k == i"),
        ("flow[i, j] <= 1 for i in N for j in N", "with i = s, j = s: there is no flow[s,s]"),
        ("flow['s'] <= 1", "each part"),
        ("flow[i, j] <= 1 for (i, j, k) in E", "tuples of 2"),
        ("flow['s', 'aa'] <= 1", "did you mean 's,a'"),
        ("flow[s, t] <= 1", "write 's' in quotes"),
        ("sum(flow) <= i + 1 for i in N", "a label, not a number"),
        ("sum(flow) <= 1 for i in M", "unknown set 'M'"),
    ],
)
def test_a_faulty_loop_is_explained(refused, constraint, words):
    refused(NETWORK + f"      c: {constraint}", "constraint c", words, line=9)


@pytest.mark.parametrize(
    "condition",
    [
        "a == i",
        "i + 1 == b",
        "(a, b) == (i, i)",
        "a == i or b == i",
        "a == i and b > 2 or b == i - 1",
        "(i, a) in E",
        "(b, i) in E and a != i",
        "w[a] == w[i]",
        "w[a] / 2 == w[i] / 2",
        "i > 0 and w[i - 1] == a",
        "a < i and w[i - 1] == b",
        "abs(a - i) <= 1",
    ],
)
def test_a_filter_keeps_the_members_and_the_order_that_python_does(condition):
    rng = np.random.default_rng(2)
    E = [pair for pair in itertools.product(range(6), repeat=2) if rng.random() < 0.4][::-1]
    w = rng.integers(0, 4, 6).tolist()
    spec = {"sets": {"E": E}, "parameters": {"w": w}, "variables": {"x": {}}}
    problem = copt.load({**spec, "subject_to": {"c": f"x >= 0 for i in 0..5 for (a, b) in E if {condition}"}})
    members = [(i, a, b) for i in range(6) for a, b in E]
    kept = [
        f"c[{i},{a},{b}]" for i, a, b in members if eval(condition, {"i": i, "a": a, "b": b, "E": E, "w": w})
    ]
    assert kept and list(problem.constraint_names) == kept


@pytest.mark.parametrize(
    "loop", ["(k, j) in E if k == i", "(k, j) in E if j == i or k == i", "j in N if (i, j) in E"]
)
def test_a_join_does_not_try_every_combination(loop):
    n = 100_000  # all combinations would be refused
    spec = {"sets": {"N": f"1..{n}", "E": f"(i, i % {n} + 1) for i in N"}, "variables": {"x": {"over": "N"}}}
    problem = copt.load({**spec, "subject_to": [f"sum(x[j] for {loop}) <= 1 for i in N"]})
    assert problem.A.data.sum() == n * (1 + (" or " in loop))


def test_a_parameter_of_labels_serves_as_an_index_and_in_conditions(read):
    problem = read(
        """
        sets: {Bus: [north, 007, 1.10], Gen: {file: gen.csv, column: gen}}
        parameters:
          bus: {over: Gen, file: gen.csv, column: bus}
          code: {over: Gen, file: gen.csv, column: code}
          hub: north
        variables: {p: {over: Gen}, v: {over: Bus}}
        subject_to:
          at: sum(p[g] for g in Gen if bus[g] == b) <= 1 for b in Bus
          by: sum(p[g] for g in Gen if code[g] == b) <= 2 for b in Bus if b != hub
          link: v[code[g]] >= code[g] for g in Gen
          typed: v[1.10] + v['007'] + v[hub] == 0
        """,
        gen_csv="gen,bus,code\ng1,north,007\ng2,007,1.10\ng3,north,007",
    )
    rows = rows_of(problem)
    assert [rows[f"at[{bus}]"][1] for bus in ("north", "007", "1.10")] == [
        {"p[g1]": 1, "p[g3]": 1},
        {"p[g2]": 1},
        {},
    ]
    assert rows["by[007]"][1] == {"p[g1]": 1, "p[g3]": 1}
    assert rows["link[g2]"] == (1.1, {"v[1.10]": 1}, INF)
    assert len(rows["typed"][1]) == 3


def test_a_label_that_looks_like_arithmetic(read, refused):
    text = "sets: {M: [2024-11, 2024-12]}\nparameters: {last: 2024-12}\nvariables: {x: {over: M}}\n"
    assert read(text + "minimize: x[last] + sum(x[m] for m in M if m == last)").q.tolist() == [0, 2]
    refused(text + "minimize: sum(x[m] for m in M if m == 2024-12)", "use quotes", line=4)


def test_text_labels_compare_in_the_order_of_their_set(read):
    text = "sets: {M: [jan, feb, mar]}\nvariables: {x: {over: M}}\n"
    text += "subject_to:\n  c: sum(x[s] for s in M if s <= t) <= 1 for t in M"
    assert rows_of(read(text))["c[feb]"][1] == {"x[jan]": 1, "x[feb]": 1}


def test_a_misspelt_label_in_a_condition_is_pointed_out(read):
    problem = read(
        "sets: {F: [rice, oats]}\nvariables: {x: {over: F}}\nminimize: sum(x[f] for f in F if f != 'ryce')"
    )
    assert problem.messages == ["no set or parameter holds the label 'ryce'; did you mean 'rice'?"]
    problem = read("sets: {M: [01, 02]}\nvariables: {x: {over: M}}\nminimize: sum(x[m] for m in M if m == 1)")
    assert problem.messages == ["no set or parameter holds the label '1'; did you mean '01'?"]


def test_definitions_are_indexed_by_their_own_labels(read):
    problem = read(
        """
        sets: {T: 1..3, K: [a, b]}
        variables: {x: {over: [T, K]}}
        define:
          total: sum(step)
          step[k, t]: x[t, k] - x[t-1, k] for t in T for k in K if t > 1
          swapped[k, t]: t * x[t, k] for t in T for k in K
        subject_to:
          one: step['b', 3] <= 1
          all: total <= 2
          row: swapped['a'] <= 3
        """
    )
    rows = rows_of(problem)
    assert rows["one"][1] == {"x[2,b]": -1, "x[3,b]": 1}
    assert rows["all"][1] == {"x[1,a]": -1, "x[1,b]": -1, "x[3,a]": 1, "x[3,b]": 1}
    assert rows["row[2]"][1] == {"x[2,a]": 2}


def test_bounds_from_loops_are_matched_by_set_and_label(read):
    problem = read(
        """
        sets: {I: 1..2, J: 1..2}
        variables:
          x:
            over: [I, J]
            lower: 10*i + j for j in J for i in I
            upper: 100*i for i in I if i > 1
          y: {size: 3, start: k/2 for k in 0..2}
        """
    )
    assert problem.lb[:4].tolist() == [11, 12, 21, 22]
    assert problem.ub[:4].tolist() == [INF, INF, 200, 200]
    np.testing.assert_array_equal(problem.start, [np.nan] * 4 + [0, 0.5, 1])
