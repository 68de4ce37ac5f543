import re
from pathlib import Path


def test_the_code_of_the_python_page_runs_and_its_assertions_hold():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(code, names)
    assert names["result"].status == "optimal"
