"""Tables and LIBSVM files, from their text to a model's predictions."""

import random

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from copt import InputError, svm
from copt.problems.svm.libsvm import parse_libsvm


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    size, colour = rng.normal(5, 2, 60).round(2), rng.choice(["red", "green", "blue"], 60)
    return pd.DataFrame(
        {
            "id": np.arange(60) + 100,
            "size": np.where(np.arange(60) == 7, np.nan, size),
            "colour": colour,
            "remark": [f"seen, {n} times" for n in range(60)],
            "site": "north",
            "sold": np.where(size + 2 * (colour == "red") > 5.5, "yes", "no"),
        }
    )


def saved(frame, path, **layout):
    frame.to_csv(path, index=False, **layout)
    return path


def test_each_column_gets_its_role(frame, tmp_path):
    for source in (
        frame,
        saved(frame, tmp_path / "t.csv"),
        saved(frame, tmp_path / "u.txt", sep=";", decimal=","),
    ):
        model = svm.train(source)
        roles = [column["role"] for column in model.columns]
        assert roles == ["dropped", "number", "category", "dropped", "dropped", "target"]
        assert (model.task, model.features, model.classes.tolist()) == ("classify", 4, ["no", "yes"])
        assert model.dual_objective == svm.train(frame).dual_objective


def test_prediction_finds_its_columns(frame, tmp_path):
    model, path = svm.train(frame), tmp_path / "t.csv"
    expected = model.decision_function(frame)
    layouts = [
        (frame[["colour", "size"]].rename(columns=str.upper).assign(extra=1), True),
        (frame, False),
        (frame.drop(columns="sold"), False),
        (frame[["size", "colour"]], False),
        (frame.assign(colour=frame.colour.str.title()), True),
    ]
    for table, header in layouts:
        np.testing.assert_allclose(model.decision_function(saved(table, path, header=header)), expected)
    with pytest.raises(InputError, match="no column 'size'"):
        model.predict(saved(frame.rename(columns={"size": "sise"}), path))
    found = model.evaluate(frame.assign(colour="mauve"))
    assert len(found["predictions"]) == 60 and "never saw in 60 rows" in found["messages"][0]


def test_one_row_without_a_header(frame, tmp_path):
    model = svm.train(saved(frame[["colour", "sold"]], tmp_path / "t.csv", header=False))
    (tmp_path / "row.csv").write_text("red\n")
    assert len(model.predict(tmp_path / "row.csv")) == 1


@pytest.mark.parametrize("word", ["about 4", "#DIV/0!", "4 kg", "inf"])
@pytest.mark.parametrize("row", [0, 30])
def test_a_stray_word_is_an_error_that_names_the_cell(frame, tmp_path, word, row):
    frame = frame.astype(object)
    frame.loc[row, "size"] = word
    with pytest.raises(InputError, match=f"line {row + 2}: in column 'size', '{word}'"):
        svm.train(saved(frame, tmp_path / "t.csv"))
    assert svm.train(tmp_path / "t.csv", drop="size").features == 3


@pytest.mark.parametrize("form", ["{} kg", "${}", "({})", "{}-", "{}%"])
@pytest.mark.parametrize("rows", [8, 60])
def test_dressed_numbers_are_an_error_and_never_text(frame, form, rows):
    with pytest.raises(InputError, match="is not a number"):
        svm.train(frame[:rows].assign(size=[form.format(n / 2) for n in range(rows)]))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["+1", "-1", "1"], [-1, 1]),
        (["007", "10", "08"], ["007", "08", "10"]),
        (["0.5", "1.5"], [0.5, 1.5]),
        (["+", "-"], ["+", "-"]),
        (["None", "Mild", "mild", "Mild"], ["Mild", "None"]),
        (["a", "A"], ["A", "a"]),
        (["3", "5", "8", ""], [3, 5, 8]),
    ],
)
def test_labels_stay_as_typed(frame, tmp_path, labels, classes):
    path = saved(frame.assign(sold=(labels * 30)[:60]), tmp_path / "t.csv")
    model = svm.train(path)
    assert model.classes.tolist() == classes
    assert model.evaluate(path)["score"] == model.score


def test_many_values_regress_and_free_text_is_no_target(frame):
    assert svm.train(frame, target="size").task == "regress"
    with pytest.raises(InputError, match="too many to be classes"):
        svm.train(frame, target="remark")


def test_many_categories_are_encoded_sparsely():
    codes = np.arange(2000) % 400
    model = svm.train(pd.DataFrame({"town": [f"t{code}" for code in codes], "y": codes % 2}), C=10)
    assert (model.features, model.score, model.vectors.format) == (400, 1.0, "csr")


@pytest.mark.parametrize(
    ("name", "target", "task", "dropped", "least"),
    [
        ("penguins.csv", "species", "classify", [], 0.97),
        ("titanic.csv", "Survived", "classify", ["PassengerId", "Name", "Ticket", "Cabin"], 0.8),
        ("winequality-red.csv", None, "classify", [], 0.6),
        ("iris.csv", None, "classify", [], 0.94),
        ("breast-cancer-wisconsin.data", None, "classify", ["0"], 0.95),
        ("breast-cancer.csv", None, "classify", [], 0.7),
        ("bank.csv", None, "classify", [], 0.89),
        ("mpg.csv", "mpg", "regress", ["name"], 0.85),
    ],
)
def test_wild_tables(public_data, name, target, task, dropped, least):
    path = public_data / "svm-wild" / name
    model = svm.train(path, target=target, cv=3)
    assert (model.status, model.task, model.schema.names("dropped")) == ("optimal", task, dropped)
    assert model.cv_score >= least
    assert model.evaluate(path)["score"] == pytest.approx(model.score)


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_files(tmp_path, zero_based):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 6)) * (rng.random((50, 6)) < 0.3), rng.choice([-1, 1], 50)
    dump_svmlight_file(
        X, y, str(tmp_path / "a"), zero_based=zero_based, comment="made up", query_id=np.ones(50, int)
    )
    model = svm.train(tmp_path / "a", scale=False, tol=1e-7)
    expected = svm.train(X, y, scale=False, tol=1e-7).decision_function(X)
    np.testing.assert_allclose(model.decision_function(tmp_path / "a"), expected, atol=1e-5)


def test_untidy_libsvm_lines():
    records = parse_libsvm("+1  3:.5 1:2e0 # remark\n\n−1\n\t-1 2:+4 ", "a")
    assert records.labels.tolist() == [1, -1, -1]
    assert records.matrix(1, 3).toarray().tolist() == [[2, 0, 0.5], [0, 0, 0], [0, 4, 0]]


def test_a_huge_index_costs_no_memory(tmp_path):
    (tmp_path / "a.svm").write_text("1 1:1 2000000000:1\n-1 5:1\n1 2000000000:2\n")
    assert svm.train(tmp_path / "a.svm", kernel="linear").predict(tmp_path / "a.svm").tolist() == [1, -1, 1]


@pytest.mark.parametrize(
    "line",
    [
        "1 2:x",
        "1 2:nan",
        "1 2",
        "2:1",
        "1 2:1 2:3",
        "1 -2:1",
        "1 1.5:1",
        "1 2: 1",
        "1 1:2:3",
        "a 1:1",
        "1 99999999999:1",
        "1 :1",
    ],
)
def test_libsvm_faults_name_their_line(line):
    with pytest.raises(InputError) as raised:
        parse_libsvm(f"1 1:1\n\n{line}\n-1 1:2\n", "a")
    assert raised.value.line == 3


def test_mutated_libsvm_files_are_read_right_or_refused():
    rng = random.Random(0)
    for _ in range(500):
        text = list("1 1:0.5 3:2\n-1 2:1e1\n1\n-1 1:7 2:8 4:9\n")
        text[rng.randrange(len(text))] = rng.choice([*": \n.-e0é", ""])
        text = "".join(text)[: rng.randrange(60)]
        try:
            records = parse_libsvm(text, "a")
        except InputError:
            continue
        rows = [
            [word.split(":") for word in line.split() if ":" in word]
            for line in text.split("\n")
            if line.strip()
        ]
        assert np.diff(records.indptr).tolist() == [len(row) for row in rows]
        assert records.values.tolist() == [float(value) for row in rows for _, value in row]
