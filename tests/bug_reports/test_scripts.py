"""Scripts in the shapes that reporters give them."""

import pytest

from reading import notes_of, outputs_in, parse, script_of

SCRIPT = """\
import gadget

# Two are needed.
parts = gadget.split(
    "a b",

    limit=2,
)
assert len(parts) == 2
"""

IMPORT_FAILURE = """\
Traceback (most recent call last):
  File "<string>", line 1, in <module>
ImportError: cannot import name 'cog' from 'gears'
"""


def fence(code, tag="python"):
    return f"```{tag}\n{code.rstrip()}\n```\n"


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    "text",
    [
        *(fence(SCRIPT, tag) for tag in ("python", "py", "Python", "", "shell")),
        f"~~~\n{SCRIPT}~~~",
        f"```python\n{SCRIPT}",
        f"Run this: ```python\n{SCRIPT.rstrip()}```\nand see.",
        f"<details><summary>Code</summary>\n{fence(SCRIPT)}</details>",
        f"<pre><code>{SCRIPT.replace(chr(34), '&quot;')}</code></pre>",
        "1. Install it.\n2. Run:\n\n" + prefixed("    ", fence(SCRIPT)),
        "Run:\n\n" + prefixed("    ", SCRIPT) + "\nIt fails.",
        prefixed("> ", fence(SCRIPT)),
        f"Reproduction script\n\n{SCRIPT}\nIssue Severity\n\nHigh: it blocks me.",
        f"gadget=1.0.1.post1\n### Script\n\n{SCRIPT}",
        f"### Script\n{SCRIPT}\n### Versions\nsplit() is what fails, if you ask me:",
        fence(SCRIPT).replace("\n", "\r\n"),
        "<!--\n" + "import template\ntemplate.go()\n" + "-->\n" + fence(SCRIPT),
    ],
)
def test_a_complete_script_is_taken_unedited(text):
    report = parse(text)
    assert (script_of(report), report.missing) == (SCRIPT, [])


@pytest.mark.parametrize(
    "other",
    [
        "$ pip install gadget\n$ python bug.py",
        IMPORT_FAILURE,
        "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n import os\n-a = 1\n+a = 2",
        "['a', 'b']",
        "gadget==1.2",
        "import gadget\nprint(gadget.__version__)",
    ],
)
def test_a_python_tag_is_not_trusted(other):
    assert script_of(parse(fence(other))) is None
    assert script_of(parse(fence(other) + "\n" + fence(SCRIPT) + "\n" + fence(other))) == SCRIPT


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import gadget\ngadget.fit(model, data)", "data, model"),
        ("import gadget\nmodel = model.to(gadget.cpu)", "model"),
        ("import gadget\ndef f(env):\n    return env\nf(env)", "env"),
        ("import gadget\ndef fit():\n    ...\ngadget.run(fit)", "left out"),
        ("import gadget\ndef fit():\n    # ... as before\n    pass\ngadget.run(fit)", "left out"),
        ("import gadget\ngadget.Model(...).fit()", "left out"),
        ("import gadget\nx = gadget.make()\n...\nx.fit()", "left out"),
        ("# Your code here", "template"),
        ("import gadget\n<< your code here >>", "does not parse"),
        ("import gadget\n# put the example here", "only imports"),
        ("import gadget\nclass Mine(gadget.Env):\n    size = 3", "only imports and defines"),
        ("from .base import Model\nModel().fit()", "relative import"),
        ("import gadget\ndef test_it(client):\n    assert gadget.get(client)", "client"),
        ("def test_it():\n    assert g.split('a')", "imports g"),
        ("import gadget\nreturn gadget.go()", "outside function"),
        ("import gadget\ngadget.go()\nfor x in range(3):\nprint(x)", "does not parse"),
    ],
)
def test_incomplete_code_gives_no_script(code, reason):
    report = parse(fence(code))
    assert script_of(report) is None
    assert reason in " ".join(report.missing)


@pytest.mark.parametrize(
    "gap", ["...", "<more setup>", "if gadget.ready():\ngadget.go()", "gadget.go(1,", "    gadget.go()"]
)
def test_a_broken_script_outside_a_fence_is_not_cut_down_to_a_complete_one(gap):
    assert script_of(parse(f"See:\n\nimport gadget\ngadget.init()\n{gap}\n\nThat is all there is.")) is None


@pytest.mark.parametrize(
    "code",
    [
        "import gadget\nprint(gadget.zeros(3)[..., 0])",
        "from gadget import Field\nx = Field(..., ge=1)",
        "import typing\nclass P(typing.Protocol):\n    def f(self):\n        ...\nprint(P)",
        "from gadget import *\nsplit('a')",
        "import gadget\ndef f():\n    global n\n    n = 1\nf()\nprint([n + i for i in gadget.ids()])",
        "import gadget\ntry:\n    gadget.go('\\d')\nexcept OSError as error:\n    print(error, __file__)",
        'import gadget\ndef f():\n    """\n    >>> f()\n    ```\n    """\ngadget.check(f)',
        "import gadget\ngadget.width('\u200b\xa0\u2028')",
        "import gadget\ndef test_a():\n    assert gadget.go()\ntest_a()",
    ],
)
def test_unusual_but_complete_scripts_are_left_alone(code):
    assert script_of(parse(fence(code))) == code + "\n"


def test_steps_in_prose_and_links_are_named():
    report = parse("Build a graph, then draw it. Code: https://gist.github.com/someone/1")
    assert report.missing == ["The report has no Python code.", "The report links to code kept elsewhere."]


@pytest.mark.parametrize("wrap", [fence, lambda session: f"Look:\n\n{session}\nThat is wrong."])
def test_a_session_loses_its_prompts_and_prints_its_values(wrap):
    session = """\
$ python
Python 3.10.4 (main, Jan  1 2022) [GCC 9.4.0] on linux
>>> gadget.seed(1)
NameError: name 'gadget' is not defined
>>> import gadget
>>> gadget.seed(1)
>>> for n in (1, 2):
...     x = gadget.make("é", n)
...
>>> "é", x.size  # wrong
('é', 3)
>>> print(x)
<x>
>>> x.grow()
Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
OverflowError: too big
>>> exit()
"""
    report = parse(wrap(session))
    assert script_of(report).splitlines() == [
        "import gadget",
        "gadget.seed(1)",
        "for n in (1, 2):",
        '    x = gadget.make("é", n)',
        'print(repr(("é", x.size)))  # wrong',
        "print(x)",
        "print(repr(x.grow()))",
    ]
    assert report.python == "3.10.4"


def test_ipython_cells():
    cells = """\
In [1]: import gadget

In [2]: %load_ext autoreload

In [3]: def make():
   ...:     return gadget.make()
   ...:

In [4]: make()
Out[4]:
Thing(1,
      2)
"""
    expected = "import gadget\ndef make():\n    return gadget.make()\nprint(repr(make()))\n"
    assert script_of(parse(fence(cells))) == expected
    assert script_of(parse(fence(cells.partition("\n")[2]))) is None


def test_blocks_that_build_on_each_other_are_joined_without_their_output():
    steps = ["import gadget\nbox = gadget.Box()", "box.add(1)", "print(box.total())"]
    text = "".join(f"Next:\n{fence(step)}It prints:\n{fence('Box(total=0)', '')}" for step in steps)
    assert script_of(parse(text)) == "\n\n".join(steps).replace("box.add(1)", "print(repr(box.add(1)))") + "\n"


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_of_alternatives_the_failing_one_is_taken(shared, order):
    setup = "" if shared else "import gadget\n"
    variants = [
        "This works:\n" + fence(f"{setup}gadget.go(safely=True, slowly=True)"),
        "This does not work:\n" + fence(f"{setup}gadget.go()"),
    ]
    report = parse((fence("import gadget") if shared else "") + "".join(variants[::order]))
    assert script_of(report).split() == ["import", "gadget", "gadget.go()"]


@pytest.mark.parametrize(
    "text",
    [
        fence('$ pip install gadget\n$ python3 -c "import gadget; gadget.go(\\"a\\")"', "console"),
        fence("python -W error -c 'import gadget; gadget.go(\"a\")'"),
        "`FROM python:3.9\nRUN pip install gadget\nRUN python -c 'import gadget; gadget.go(\"a\")'`",
        fence('CMD ["python", "-c", "import gadget; gadget.go(\\"a\\")"]', "dockerfile"),
        fence("cat > bug.py <<'END'\nimport gadget; gadget.go(\"a\")\nEND\npython bug.py", "sh"),
    ],
)
def test_code_inside_a_command(text):
    assert script_of(parse(text)) == 'import gadget; gadget.go("a")\n'


def test_an_import_alone_is_a_script_where_it_is_what_fails():
    assert script_of(parse(fence(f"$ python -c 'import gadget'\n{IMPORT_FAILURE}", ""))) == "import gadget\n"


@pytest.mark.parametrize(("code", "is_complete"), [("from gadget.search import Tree", True), ("import gadget", False)])
def test_an_error_without_frames_may_come_from_the_import_of_a_submodule(code, is_complete):
    report = parse(f"I get this:\n\nTypeError: 'NoneType' object is not callable\n\n{fence(code)}")
    assert script_of(report) == (f"{code}\n" if is_complete else None)


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("def test_go():\n    assert gadget.go()", "test_go()"),
        ("async def test_go():\n    assert await gadget.go()", "asyncio.run(test_go())"),
    ],
)
def test_a_test_that_nothing_calls_gets_a_call(code, ending):
    report = parse(fence(f"import gadget\n{code}"))
    assert script_of(report).startswith(f"import gadget\n{code}\n")
    assert script_of(report).endswith(f"\n{ending}\n")
    assert ending in notes_of(report)[0]


@pytest.mark.parametrize(
    ("code", "mended"),
    [
        ("import gadget\ngadget.go()`", "import gadget\ngadget.go()"),
        ("import gadget\nif gadget:\n\xa0 \xa0 gadget.go()", "import gadget\nif gadget:\n    gadget.go()"),
        (
            "!pip install gadget\nimport gadget\ngadget.go()",
            "# !pip install gadget\nimport gadget\ngadget.go()",
        ),
        (
            "import gadget\nprint(gadget.a)\nid=1 n='x'\ngadget.go()",
            "import gadget\nprint(gadget.a)\n# id=1 n='x'\ngadget.go()",
        ),
        ("import gadget\ngadget.a()\narray([1, 2])", "import gadget\nprint(repr(gadget.a()))\n# array([1, 2])"),
        ("import gadget\nprint(gadget.a)\n[1, 2]", "import gadget\nprint(gadget.a)\n# [1, 2]"),
        ("import gadget\nprint gadget.a, '#'  # two", "import gadget\nprint(gadget.a, '#')  # two"),
        ("import gadget\nfor x in gadget.a: print x,", 'import gadget\nfor x in gadget.a: print(x, end=" ")'),
        ("import gadget\nprint(gadget.a)\n>>> 3", "import gadget\nprint(gadget.a)\n# >>> 3"),
        (
            f"import gadget\nx = gadget.a\n{IMPORT_FAILURE}",
            "import gadget\nx = gadget.a\n" + prefixed("# ", IMPORT_FAILURE).rstrip(),
        ),
    ],
)
def test_pasted_output_and_typography_are_fixed_with_a_note(code, mended):
    report = parse(fence(code))
    assert script_of(report) == mended + "\n"
    assert "script" in notes_of(report)[0]


def test_a_comment_supplies_the_script_that_the_description_lacks():
    library = fence("def split(self, text):\n    return _PATTERN.split(text)")
    report = parse(f"The fault is here:\n{library}\nann commented\n\nTo see it:\n{fence(SCRIPT)}")
    assert script_of(report) == SCRIPT
    assert "The script is from comment 1." in notes_of(report)


def test_a_workaround_is_not_the_script():
    assert script_of(parse(f"It fails.\n\nann commented\n\nAs a workaround:\n{fence(SCRIPT)}")) is None


def test_an_unclosed_fence_ends_with_its_post():
    assert script_of(parse(f"```\nsome log\n\nann commented 2 days ago\n\n{fence(SCRIPT)}")) == SCRIPT


def test_several_files_become_one_script_that_writes_the_others(tmp_path, monkeypatch):
    module = "# shapes.py\nimport gadget\nclass A(gadget.B):\n    name = '''é\\\\'''"
    [reading, *_] = parse(fence(module) + fence("import shapes\nshapes.A()")).readings
    assert reading.imports == "import gadget\n"
    monkeypatch.chdir(tmp_path)
    exec(reading.source.partition("import shapes")[0])
    assert (tmp_path / "shapes.py").read_text("utf-8") == f"{module}\n"


@pytest.mark.parametrize("name", ["../shapes.py", "/etc/shapes.py", "~/shapes.py"])
def test_no_file_is_written_outside_the_runs_folder(name):
    text = fence(f"# {name}\nimport gadget\nclass A(gadget.B):\n    n = 1") + fence("import shapes\nshapes.A()")
    written = [line for line in script_of(parse(text)).split("\n") if "write_text" in line]
    assert written == ["pathlib.Path('shapes.py').write_text("]


@pytest.mark.parametrize(
    ("line", "need"),
    [
        ("import sys; gadget.go(sys.argv[1])", "arguments"),
        ("gadget.read_csv('data/big.csv')", "data/big.csv"),
        ("gadget.get('https://me:secret@example.org/a')", "https://example.org/a"),
        ("gadget.connect('postgresql://db/test')", "database"),
        ("app = gadget.App(); app.run()", "second process"),
        ("print(gadget.__version__, gadget.go(1))", "prints a version"),
    ],
)
def test_needs_are_noted(line, need):
    assert need in " ".join(notes_of(parse(fence(f"import gadget\n{line}"))))


def test_a_file_that_the_script_writes_is_not_a_need():
    assert notes_of(parse(fence("import gadget\ngadget.save('m.bin')\nassert gadget.load('m.bin')"))) == []


def test_nothing_is_run(tmp_path):
    code = f"import pathlib\npathlib.Path({str(tmp_path / 'ran')!r}).touch()\n"
    assert script_of(parse(fence(code))) == code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("later", ["def split(text):\n    return gadget.cut(text)", "gadget.show_versions()"])
def test_library_source_and_version_checks_are_not_joined_on(later):
    assert script_of(parse(fence(SCRIPT) + "And:\n" + fence(later))) == SCRIPT


def test_an_offer_to_fix_the_bug_does_not_make_the_script_a_workaround():
    assert script_of(parse("I have a fix in mind.\n" + fence(SCRIPT))) == SCRIPT


@pytest.mark.parametrize(
    "start",
    ["def go(x: 'Quoted'):\n    return x", "from __future__ import annotations\ndef go(x: Later):\n    return x"],
)
def test_an_annotation_that_is_never_evaluated_makes_no_fragment(start):
    assert parse(fence(f"{start}\nimport gadget\ngo(gadget.make())")).missing == []


def test_a_files_name_may_stand_above_a_label():
    text = "file: shapes.py\ncontents:\n" + fence("SIDES = 4") + fence("import gadget, shapes\ngadget.go(shapes.SIDES)")
    assert "pathlib.Path('shapes.py').write_text" in script_of(parse(text))


def test_quoted_source_never_stands_in_for_the_package():
    text = fence("import gadget\ngadget.go()") + fence("def go():\n    return 1")
    assert script_of(parse(text, "gadget")) == "import gadget\ngadget.go()\n"


def test_a_class_that_is_deleted_later_is_defined():
    code = "import gadget\nclass A(gadget.B):\n    def go(self):\n        super(A, self).go()\nA().go()\ndel A\n"
    assert script_of(parse(fence(code))) == code


@pytest.mark.parametrize(
    "text",
    [
        fence(
            "import gadget\nparts = []\nparts.extend(gadget.all())\n# for one in gadget.all():\n#     parts.add(one)"
        ),
        fence("import gadget\ngadget.go()") + "It fails. As a result, `size` is never set.",
    ],
)
def test_disabled_code_and_a_name_in_a_sentence_are_no_outputs(text):
    assert outputs_in(text) == []
