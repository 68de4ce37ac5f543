import csv
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from copt.cli.main import main


@pytest.fixture
def copt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in line else result.output

    for name in ("moons", "sinc", "rings"):
        run(f"example {name}")
    return run


def test_train_predict_inspect(copt, tmp_path):
    report = copt("svm train moons.csv -o m.npz --cv 4 --probability --json")
    assert (report["status"], report["task"], report["rows"], report["features"]) == (
        "optimal",
        "classify",
        400,
        2,
    )
    assert report["classes"] == ["lower", "upper"] and report["score"] >= report["cv_score"] > 0.95
    assert report["iterates"][-1]["objective"] == pytest.approx(report["dual_objective"], rel=1e-4)
    found = copt("svm predict m.npz moons.csv -o p.csv --json")
    rows = list(csv.DictReader((tmp_path / "p.csv").open()))
    assert [row["prediction"] for row in rows] == found["predictions"] and found["score"] == report["score"]
    assert all(float(row[f"p({row['prediction']})"]) > 0.5 for row in rows)
    vectors = copt("svm inspect m.npz --json")["vectors"]
    assert len(vectors) == report["support_vectors"]
    assert all((vector["kind"] == "bounded") == (vector["multiplier"] == 1) for vector in vectors)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "train moons.csv --kernel linear --class-weight upper=2",
            ["classification of 'moon'", "duality gap", "Confusion"],
        ),
        ("train rings.csv --formulation hard --multiclass ovr", ["each against the rest", "accuracy 1.0000"]),
        ("train rings.csv --kernel poly --multiclass joint", ["jointly", "degree 3"]),
        (
            "train sinc.csv --formulation least-squares --sigma 0.3 --cv 3",
            ["regression of 'y'", "R² 0.9", "Errors"],
        ),
        ("train moons.csv --task outliers --drop moon", ["outliers", "nu 0.05"]),
        ("tune sinc.csv -C 1,10 --gamma 2 --gamma 8", ["gamma 8", "in cross-validation"]),
        ("cluster rings.csv --target ring", ["3 clusters, adjusted Rand index 1.0000"]),
    ],
)
def test_reports(copt, line, words):
    output = copt(f"svm {line} -o m.npz")
    assert all(word in output for word in words), output
    assert "predictions" in copt(f"svm predict m.npz {line.split()[1]}")
    assert "Multiplier" in copt("svm inspect m.npz")


def test_statuses_set_the_exit_code(copt, tmp_path):
    assert "infeasible" in copt("svm train moons.csv --kernel linear --formulation hard -o m.npz", 3)
    assert not (tmp_path / "m.npz").exists()
    assert copt("svm train moons.csv --time-limit 0 --json -o m.npz", 5)["status"] == "limit"


def test_labels_stay_text(copt, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,=1+1\n2,=1+1\n8,\x1b[31mred\n9,\x1b[31mred\n")
    assert "\x1b" not in copt("svm train t.csv -o m.npz") + copt("svm predict m.npz t.csv -o p.csv")
    assert (tmp_path / "p.csv").read_text().split()[1] == "'=1+1"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", "", "t.csv, line 1: the file is empty"),
        ("x,y\n1,a\n2\n3,b\n", "", "t.csv, line 3: this row has 1 cell"),
        ("x,y\n1,a\n2,a\n", "", "t.csv: the target 'y' has only one class"),
        (
            "x,kind\n1,a\n2,b\n",
            "--target knid",
            "t.csv, line 1: there is no column 'knid'; did you mean 'kind'",
        ),
        ("x,w,y\n1,1,a\n2,-1,b\n", "--weights w", "line 3: in column 'w', a weight must not be negative"),
        ("x,y\n1,a\n2,b\n", "-C nan", "C must be a number"),
    ],
)
def test_bad_input_leaves_the_output_as_it_was(copt, tmp_path, text, flags, message):
    (tmp_path / "t.csv").write_text(text)
    (tmp_path / "m.npz").write_text("old")
    assert message in copt(f"svm train t.csv -o m.npz {flags}", 2)
    assert (tmp_path / "m.npz").read_text() == "old"


@pytest.mark.parametrize(("flags", "module"), [("--target nope", "numba"), ("-q", "sklearn")])
def test_what_is_not_imported(copt, flags, module):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "copt.cli",
        "svm",
        "train",
        "moons.csv",
        *flags.split(),
    ]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert "numpy" in imported and f" {module}\n" not in imported and " pandas\n" not in imported
