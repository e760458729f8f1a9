"""Notebooks as repros."""

import json

import pytest

import firstbad
from users import BAD, GOOD, edges

pytestmark = pytest.mark.shared_environments

MELTED = {"output_type": "error", "ename": "ValueError", "evalue": "the widget melted", "traceback": []}


def code(source, *outputs):
    return {"cell_type": "code", "metadata": {}, "source": source.splitlines(keepends=True), "outputs": outputs}


def save(user, *cells, encoding="utf-8"):
    text = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)
    (user.folder / "bug.ipynb").write_text(text, encoding)
    return "bug.ipynb"


def test_the_saved_error_is_the_bug_and_pip_lines_are_requirements(user, index):
    index.history("demo", [GOOD, BAD, GOOD, BAD])
    index.history("helper", ["", ""])
    install = code("%pip install -q demo==1.1 'helper<1.1' --index-url elsewhere\n%matplotlib inline")
    notebook = save(user, install, code("import demo\n%time demo.work()", MELTED), code("never()"), encoding="utf-16")
    finding = user.bisect(notebook, quick=True)
    assert edges(finding) == ("1.0", "1.1", "1.1", "1.2")
    assert finding.runs[0].versions == {"demo": "1.1", "helper": "1.0"}
    written = (user.folder / notebook).read_text("utf-16").split("\n")
    assert "demo.work()" in written[finding.signature.frames[0].line - 1]


def test_an_error_that_every_release_raises_does_not_displace_the_bug(user, index):
    limit = "def size():\n    raise OverflowError('sizes must be below a million')\n"
    index.history("demo", [BAD + limit, BAD + limit, GOOD + limit])
    fair = MELTED | {"ename": "OverflowError", "evalue": "sizes must be below a million"}
    notebook = save(user, code("import demo"), code("demo.work()", MELTED), code("demo.size()", fair))
    assert user.bisect(notebook, quick=True, bad="1.1").first_fixed == "1.2"


def test_a_saved_output_that_the_text_calls_wrong(user, index):
    index.history("demo", [GOOD, GOOD.replace("1", "2")])
    result = {"output_type": "execute_result", "data": {"text/plain": ["1"]}, "metadata": {}}
    comment = {"cell_type": "markdown", "metadata": {}, "source": "That should be `2`."}
    assert user.bisect(save(user, code("import demo\ndemo.work()", result), comment), quick=True).first_fixed == "1.1"


def test_a_notebook_with_no_outputs_is_a_plain_script(user, index):
    index.history("demo", [GOOD, BAD])
    notebook = save(user, code("%%bash\nls"), code("import demo"), code("demo.work()"))
    assert firstbad.run(notebook, "1.1", user.options()).exit_status == 1
    assert firstbad.diff(notebook, "1.0", "1.1", user.options()).same is False


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"nbformat": 4, "cells": [1], "metadata": {}}', '{"nbformat": 9}'])
def test_a_file_that_is_not_a_notebook_is_refused(user, text):
    (user.folder / "bug.ipynb").write_text(text)
    with pytest.raises(firstbad.InputError, match="is not a notebook"):
        user.bisect("bug.ipynb")
