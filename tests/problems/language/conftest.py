import textwrap

import pytest

import copt


@pytest.fixture
def read(tmp_path):
    """Loads a problem file from its text. Keywords are other files: `a_csv` is written as a.csv."""

    def read(text, set=None, **files):
        for name, content in files.items():
            (tmp_path / name.replace("_", ".")).write_text(textwrap.dedent(content).lstrip("\n"), "utf-8")
        (tmp_path / "model.yaml").write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return copt.load(tmp_path / "model.yaml", set=set)

    return read


@pytest.fixture
def refused(read):
    """Checks that a problem file is refused, with all the words given, at the line given."""

    def refused(text, *words, line, file="model.yaml", **files):
        with pytest.raises(copt.InputError) as caught:
            read(text, **files)
        assert all(word in caught.value.cause for word in words), caught.value
        assert (caught.value.file.name, caught.value.line) == (file, line), caught.value

    return refused
