"""Docstrings, made into scripts."""

import pytest

from firstbad.commands.hunt.examples import Examples

MESSAGE = "'demo.work does not give what its example shows'"


def scripts(docstring, path="demo/__init__.py", head="", others=None):
    sources = {path: f'{head}\ndef work():\n    r"""\n{docstring}\n"""\n', **(others or {})}
    return [(each.plain or each).text for each in Examples(sources, {"np": "import numpy as np"}).programs()]


@pytest.mark.parametrize(
    ("docstring", "code"),
    [
        (">>> work()\n1", f"assert repr(work()) == '1', {MESSAGE}\n"),
        (">>> print(work())\na\n  b", f"assert str(work()).strip().split() == 'a b'.split(), {MESSAGE}\n"),
        (">>> work()\n[1, ...]", "work()\n"),
        (">>> work()\n>>> 1 / 0  # doctest: +SKIP", "work()\n"),
        (".. testcode::\n\n    work()\n\n.. testcode::\n    :skipif: True\n\n    1 / 0\n\nProse.", "work()\n"),
        ("```python\nwork()\n```", "work()\n"),
        ("```python\n>>> work()\n1\n```", f"assert repr(work()) == '1', {MESSAGE}\n"),
        (
            ">>> work()\nTraceback (most recent call last):\nValueError: no",
            f"try:\n    work()\nexcept Exception:\n    pass\nelse:\n    raise AssertionError({MESSAGE})\n",
        ),
    ],
)
def test_the_forms_of_an_example(docstring, code):
    assert scripts(docstring) == [f"from demo import work\n\n{code}"]


def test_names_come_from_the_most_public_place():
    public = {"demo/__init__.py": "from ._inner import work"}
    (script,) = scripts(">>> work(np.pi, Path(), demo)", "demo/_inner.py", "from pathlib import Path", public)
    assert script.splitlines()[:4] == [
        "from demo import work",
        "from pathlib import Path",
        "import demo",
        "import numpy as np",
    ]


@pytest.mark.parametrize(
    ("docstring", "path"),
    [
        (">>> work(unknown)", "demo/__init__.py"),
        (">>> work(", "demo/__init__.py"),
        (">>> work()", "demo/_private.py"),
        (">>> 1", "demo/tests/helpers.py"),
    ],
)
def test_what_a_user_could_not_run_is_left_out(docstring, path):
    assert scripts(docstring, path) == []
