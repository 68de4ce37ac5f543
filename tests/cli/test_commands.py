import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import highspy
import pytest
from click.testing import CliRunner

from copt.cli.main import main

ROOT = Path(__file__).parents[2]
COPT = [sys.executable, "-m", "copt.cli"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, cases):
    monkeypatch.chdir(tmp_path)
    shutil.copy(cases / "lp_multiplier_signs.yaml", "wood.yaml")


def copt(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def words(text):
    return [line.split() for line in text.splitlines()]


def test_the_report_names_values_slacks_and_multipliers():
    run = copt("solve", "wood.yaml", "--ranges")
    assert run.exit_code == 0
    assert "optimal (global): objective 223\n" in run.stdout
    assert ["oak", "15", "0", "0"] in words(run.stdout)
    assert ["kiln", "70", "70", "0", "2.5", "yes"] in words(run.stdout)
    assert ["shed", "53", "90", "37", "0"] in words(run.stdout)
    assert ["shed", "0", "53", "inf"] in words(run.stdout)
    assert "iteration" in run.stderr
    assert copt("solve", "wood.yaml", "--quiet").output == "optimal (global): objective 223\n"


def test_json_is_all_of_the_output_and_is_what_is_saved():
    run = copt("solve", "wood.yaml", "--json", "--tol", "1e-7", "-o", "out.json")
    record = strict_json(run.stdout)
    assert record == strict_json(Path("out.json").read_text())
    assert (record["format"], record["status"], record["options"]["tol"]) == (1, "optimal", 1e-7)
    assert record["variables"] == pytest.approx({"oak": 15, "ash": 19, "elm": 6})
    assert record["multipliers"] == pytest.approx({"kiln": 2.5, "contract": -2, "batch": 1.5, "shed": 0})
    assert record["binding"] == ["kiln", "contract", "batch"]
    assert record["timings"].keys() >= {"read", "compile", "setup", "solve", "total"}


@pytest.mark.parametrize(
    ("case", "flags", "code", "said"),
    [
        ("lp_zero_row", [], 3, "cannot all hold"),
        ("qp_unbounded_flat", [], 4, "gain"),
        ("lp_balanced_transport", ["--max-iter", 1], 5, "limit"),
    ],
)
def test_each_status_has_its_exit_code(cases, case, flags, code, said):
    run = copt("solve", cases / f"{case}.yaml", *flags, "-o", "out.csv")
    assert (run.exit_code, said in run.stdout) == (code, True)
    assert strict_json(copt("solve", cases / f"{case}.yaml", *flags, "--json").stdout)["status"] in run.stdout


def test_set_changes_a_parameter_and_long_tables_are_cut():
    Path("p.yaml").write_text(
        "parameters: {n: 3}\nsets: {I: 1..n}\nvariables: {x: {over: I, lower: 0, upper: 1}}\n"
        "minimize: sum((n - 0.5 - i) * x[i] for i in I)\n"
    )
    run = copt("solve", "p.yaml", "--set", "n=40")
    assert "15 more; --all" in run.stdout
    assert ("x[40]" in run.stdout, "x[39]" in run.stdout) == (True, False)
    assert "x[39]" in copt("solve", "p.yaml", "--set", "n=40", "--all").stdout


def test_names_stay_text_in_the_terminal_and_in_csv():
    Path("p.mps").write_text("ROWS\n N c\nCOLUMNS\n =SUM(A1) c 1\n a\x9b2Jb c 1\nENDATA\n", "utf-8")
    assert "a\\x9b2Jb" in copt("solve", "p.mps", "-o", "out.csv").stdout
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8").splitlines()))
    assert [row["name"] for row in rows if row["kind"] == "variable"] == ["'=SUM(A1)", "a\x9b2Jb"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("solve missing.yaml -o old.json", "missing.yaml"),
        ("solve bad.mps -o old.json", "bad.mps, line 4"),
        ("solve wood.yaml --tol 2 -o old.json", "tol must be below 1"),
        ("solve wood.yaml --set n", "name=value"),
        ("solve wood.yaml -o nowhere/out.json", "folder does not exist"),
        ("solve wood.yaml -o out.txt", ".json or .csv"),
        ("solve old.json -o ./old.json", "is an input"),
        ("solve diet.yaml -o foods.csv", "is an input"),
        ("convert wood.yaml wood.txt", ".mps"),
        ("example deit", "did you mean 'diet'"),
    ],
)
def test_bad_input_exits_2_and_changes_no_file(arguments, said):
    copt("example", "diet")
    Path("bad.mps").write_text("ROWS\n N c\nCOLUMNS\n x d 1\nENDATA\n")
    Path("old.json").write_text("{}")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = copt(*arguments.split())
    assert (run.exit_code, run.stdout) == (2, "")
    assert said in run.stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_an_example_overwrites_nothing():
    assert "diet" in strict_json(copt("example", "--json").stdout)["examples"]
    assert copt("example", "diet").exit_code == copt("example", "diet").exit_code == 0
    assert copt("solve", "diet.yaml").exit_code == 0
    Path("diet.yaml").unlink()
    Path("foods.csv").write_text("mine")
    assert copt("example", "diet").exit_code == 2
    assert (Path("foods.csv").read_text(), Path("diet.yaml").exists()) == ("mine", False)


def test_a_converted_problem_has_the_same_optimum_in_highs():
    assert copt("convert", "wood.yaml", "wood.mps").exit_code == 0
    highs = highspy.Highs()
    highs.silent()
    highs.readModel("wood.mps")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(223)


@pytest.mark.parametrize(
    "arguments", ["--help", "solve --help", "solve bad.yaml", "convert wood.yaml wood.mps"]
)
def test_help_and_bad_input_do_not_import_numba(arguments):
    Path("bad.yaml").write_text("variables: {x: {}}\nminimize: y\n")
    command = [sys.executable, "-X", "importtime", *COPT[1:], *arguments.split()]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == (2 if "bad" in arguments else 0)
    assert ("click" in run.stderr, "numba" in run.stderr) == (True, False)


def test_a_tiny_problem_does_not_wait_for_the_compiler():
    environment = {**os.environ, "NUMBA_CACHE_DIR": "empty"}
    environment.pop("NUMBA_DISABLE_JIT", None)
    run = subprocess.run([*COPT, "solve", "wood.yaml"], env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stdout.count("3 variables"), run.stderr.count("not compiled yet")) == (
        0,
        1,
        1,
    )
    assert "objective 223\n" in run.stdout
    assert not list(Path().rglob("*.nbc"))


def test_ctrl_c_gives_the_best_point_so_far():
    Path("p.yaml").write_text(
        "sets: {I: 1..150}\nvariables: {x: {over: I, lower: 0}}\nminimize: sum(i * x[i]^2 for i in I)\n"
        "subject_to: ['x[i] + x[i - 1] >= 1 for i in I if i > 1']\n"
    )
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}  # slow enough to interrupt
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        [*COPT, "solve", "p.yaml", "--json"], env=environment, preexec_fn=hear_interrupts, **pipes
    ) as run:
        assert "iteration" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        record = strict_json(run.communicate()[0])
    assert (run.returncode, record["status"], len(record["variables"])) == (130, "interrupted", 150)


def test_the_wheel_holds_every_source_and_example_and_only_copt():
    folders = {
        "api": "",
        "cli": "cli/",
        "kernels": "kernels/",
        "problems": "problems/",
        "solvers": "solvers/",
    }
    expected = set()
    for folder, place in folders.items():
        shutil.copytree(ROOT / folder, f"tree/{folder}", ignore=shutil.ignore_patterns("__pycache__", ".*"))
        files = (path for path in Path("tree", folder).rglob("*") if path.is_file())
        expected |= {f"copt/{place}{path.relative_to(Path('tree', folder)).as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "tree")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./tree"], check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_warmup_leaves_no_kernel_of_polishing_to_compile():
    code = """if True:
        from copt.kernels.simplex import markowitz, pivoting, ranging, scaling, tableau
        from copt.programs import warmup
        warmup()
        for module in markowitz, pivoting, ranging, scaling, tableau:
            for name, kernel in vars(module).items():
                if getattr(kernel, "targetoptions", {}).get("nogil") and name != "transpose":
                    assert len(kernel.signatures) == 1, name
    """
    subprocess.run([sys.executable, "-c", code], check=True)
