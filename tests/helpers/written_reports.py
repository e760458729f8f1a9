"""Writes bug reports about a toy package whose history is known, and judges the answers to them.

Each seed gives one module of the package, and one report about it. Beside the bug, the module has controls and another
bug, which change in other releases, so that a wrong reading gives a wrong release.
"""

import json
import random
import tomllib
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import firstbad
from indexes import START

PHRASES = tomllib.loads(Path(__file__).with_name("report_phrases.toml").read_text("utf-8"))
RELEASES = 7
KINDS = {
    "error": 10,
    "value": 14,
    "missing error": 3,
    "warning": 2,
    "two ways": 4,
    "check": 3,
    "unittest": 2,
    "pytest": 1,
    "command": 2,
    "files": 2,
    "notebook": 3,
    "no symptom": 2,
}
VALUES = [(8, 9), ("3 kB", "3 MB"), ([1, 2, 2], [1, 2]), ({"depth": 0}, {"depth": 5}), (0.25, 0.75), (None, 12)]
ERRORS = [
    ("ValueError", "the widget melted at step 3"),
    ("KeyError", "'colour'"),
    ("TypeError", "cannot weigh an empty crate"),
    ("RuntimeError", "the gears are out of line"),
]
FAIR_ERROR = "OverflowError: sizes must be below a million"
OTHER_ERROR = "LookupError: nobody knows that shelf"


def fence(text, tag=""):
    return f"```{tag}\n{text}\n```"


def traceback_ending(error, module, wrapped=False):
    frames = f'  File "mine.py", line 3, in <module>\n  File "/env/site-packages/toy/{module}.py", line 9, in work\n'
    text = f"Traceback (most recent call last):\n{frames}{error}"
    wrapper = "\n\nThe above exception was the direct cause of the following exception:\n\n"
    return f"{text}{wrapper}{traceback_ending('RuntimeError: the job was lost', module)}" if wrapped else text


@dataclass
class Report:
    seed: int
    language: str
    kind: str = ""
    first_bad: int = 0
    first_fixed: int | None = None
    text: str = ""
    suffix: str = ".md"
    traps: list = field(default_factory=list)

    def __post_init__(self):
        self._random = pick = random.Random(self.seed)
        self.kind = pick.choices(list(KINDS), list(KINDS.values()))[0]
        self.first_bad = pick.randrange(4)
        is_fixed = not self.first_bad or pick.random() < 0.8 or self.kind == "no symptom"
        self.first_fixed = pick.randrange(self.first_bad + 1, RELEASES) if is_fixed else None
        self.reported = pick.randrange(self.first_bad, self.first_fixed or RELEASES)
        self.name = f"part{self.seed}"
        self._elsewhere = pick.choice(
            [each for each in range(1, RELEASES) if each not in (self.first_bad, self.first_fixed)]
        )
        self._wrong, self._right = pick.choice(VALUES)
        self._error = ": ".join(pick.choice(ERRORS))
        self._is_wrapped = self.kind == "error" and self._trap("wrapper", 0.15)
        self._variable = "TOY_MODE=fast" if self.kind in ("error", "value") and self._trap("variable", 0.1) else ""
        self._import = f"from toy import {self.name}"
        self.text = self._notebook() if self.kind == "notebook" else self._thread()

    def module(self, release):
        """The code of this report's module in one release."""
        is_bad = self.first_bad <= release < (self.first_fixed or RELEASES)
        error, _, message = self._error.partition(": ")
        raises = f"raise {error}({message.strip(chr(39))!r})"
        if self._is_wrapped:
            raises = f"raise RuntimeError('the job was lost') from {raises.removeprefix('raise ')}"
        wrong, right = f"return {self._wrong!r}", f"return {self._right!r}"
        bad, good = {
            "missing error": (wrong, raises),
            "warning": (f"warnings.warn('the crate is 7 days stale', DeprecationWarning); {right}", right),
            "two ways": (f"return x * {1.5 + release / 7}", "return x"),
        }.get(self.kind, (raises if self.kind in ("error", "command", "files", "notebook") else wrong, right))
        guard = f"if os.environ.get('TOY_MODE') != 'fast': {good}" if self._variable else "pass"
        other = "pass" if release >= self._elsewhere else "raise LookupError('nobody knows that shelf')"
        tags = ["red", "green", "blue"][:: 1 if release < self._elsewhere else -1]
        return (
            f"import os, warnings\ndef work(x=1):\n    {guard}\n    {bad if is_bad else good}\n"
            f"def plain(x):\n    return x\ndef steady():\n    return 41\ndef tags():\n    return {tags}\n"
            f"def shelf():\n    {other}\ndef size(x):\n    raise OverflowError('sizes must be below a million')\n"
            f"def main():\n    work()\nif __name__ == '__main__':\n    main()\n"
        )

    def _trap(self, name, chance):
        is_set = self._random.random() < chance
        self.traps += [name] * is_set
        return is_set

    def _say(self, key, **values):
        choices = PHRASES[self.language][key]
        return (choices if isinstance(choices, str) else self._random.choice(choices)).format(name=self.name, **values)

    def _thread(self):
        title = self._say("differ_titles" if self.kind == "two ways" and self._random.random() < 0.7 else "titles")
        title += self._say("devices") if self._trap("devices", 0.08) else ""
        parts = getattr(self, f"_{self.kind.replace(' ', '_')}_parts")()
        what = [self._say("opening"), parts.pop("what", "")]
        what += [self._say("number")] if self._trap("number", 0.2) else []
        what += [self._say("variable", variable=self._variable)] if self._variable else []
        what += [self._say("lower_bound", package="toy", version="1.0")] if self._trap("lower bound", 0.15) else []
        sections = {"what": (None, "\n\n".join(filter(None, what))), **parts, "versions": (None, self._versions())}
        order = list(sections)
        if self._trap("form", 0.5):
            self._random.shuffle(order)
            headings = PHRASES[self.language]["headings"]
            body = [f"### {headings[key]}\n\n{sections[key][1]}" for key in order]
        else:
            if "expected" in order and "actual" in order and self._random.random() < 0.3:
                order = ["what", "code", "expected", "actual", "versions"]
            body = [(f"{self._say(intro)}\n\n" if intro else "") + text for intro, text in map(sections.get, order)]
        if self._trap("other bug", 0.2):
            code, error = f"{self._import}\n{self.name}.shelf()", traceback_ending(OTHER_ERROR, self.name)
            shown = [fence(code, "python"), fence(error)][self._random.randrange(2) :]
            body += ["bob commented", self._say("other_bug"), *shown]
        return "\n\n".join([f"# {title}", *body]) + "\n"

    def _versions(self):
        version = f"1.{self.reported}"
        session = f">>> import platform, toy\n>>> platform.system()\n'Linux'\n>>> toy.__version__\n'{version}'"
        return self._random.choice(
            [
                f"toy version: {version}",
                f"- OS (e.g., Ubuntu 16.04): Debian 12\n- toy version (e.g., 1.0): {version}",
                f"toy=={version}",
                fence(f"Collecting environment information...\ntoy version: {version}\nIs debug build: False"),
                f"{fence(session)}\n\ntoy {version}",
                f"<!-- For example: toy 1.0 -->\ntoy {version}",
            ]
        )

    def _controls(self):
        """Statements that have nothing to do with the bug, each with its output on the reported release."""
        controls = [(f"{self.name}.steady()", "41")] if self._trap("control", 0.45) else []
        tags = ["red", "green", "blue"][:: 1 if self.reported < self._elsewhere else -1]
        return controls + ([(f"{self.name}.tags()", repr(tags))] if self._trap("order", 0.15) else [])

    def _session(self, steps):
        """Lay out (statement, output) pairs as Python's prompt or IPython does."""
        if self._random.random() < 0.7:
            return fence("\n".join(f">>> {code}" + (f"\n{shown}" if shown else "") for code, shown in steps))
        cells = (
            f"In [{number}]: {code}"
            + ("" if not shown else f"\n{shown}" if "Trace" in shown else f"\nOut[{number}]: {shown}")
            for number, (code, shown) in enumerate(steps, 1)
        )
        return fence("\n\n".join(cells))

    def _script(self, *lines):
        code = "\n".join([self._import, *lines])
        if self._trap("many blocks", 0.04):
            steps = [f"{self._import}\nsteps = []", *(f"steps.append({number})" for number in range(24))]
            return "\n\n".join(fence(each, "python") for each in [*steps, "\n".join(["steps.clear()", *lines])])
        return code if self._trap("unfenced", 0.1) else fence(code, self._random.choice(["python", "py", ""]))

    def _with_fair_error(self, steps):
        fair = (f"{self.name}.size(10**7)", traceback_ending(FAIR_ERROR, self.name))
        if self._random.random() < 0.5:
            return self._session(
                [
                    steps[0],
                    (f"{fair[0]}  # {self._say('fine')}" if self._random.random() < 0.5 else fair[0], fair[1]),
                    *steps[1:],
                ]
            )
        return "\n\n".join(
            [self._say("fair_error"), self._session([steps[0], fair]), self._say("contrast"), self._session(steps[1:])]
        )

    def _error_parts(self):
        call, error = f"{self.name}.work()", traceback_ending(self._error, self.name, self._is_wrapped)
        shape = self._random.choice(["session", "block", "block", "line", "sentence", "comment"])
        if shape == "session":
            steps = [(self._import, ""), *self._controls(), (call, error)]
            return {
                "code": (
                    "code",
                    self._with_fair_error(steps) if self._trap("fair error", 0.4) else self._session(steps),
                )
            }
        controls = [f"print({code})" for code, _ in self._controls()]
        if shape == "comment":
            return {"code": ("code", self._script(*controls, call, f"# {self._error}"))}
        shown = {"block": fence(error), "line": fence(self._error), "sentence": f"`{self._error}`"}[shape]
        return {"code": ("code", self._script(*controls, call)), "actual": ("error", shown)}

    def _value_parts(self):
        call, wrong, right = f"{self.name}.work()", repr(self._wrong), repr(self._right)
        shape = self._random.choice(["session", "apart", "block", "comment", "sentence"])
        controls, is_wished = self._controls(), self._random.random() < 0.6
        steps = [*controls, (call, wrong)] if self._random.random() < 0.7 else [(call, wrong), *controls]
        expected = {"expected": ("expected", fence(right))} if is_wished else {}
        if shape == "session":
            steps.insert(0, (self._import, ""))
            return {
                "code": (
                    "code",
                    self._with_fair_error(steps) if self._trap("fair error", 0.25) else self._session(steps),
                ),
                **expected,
            }
        if shape == "apart":
            works = self._session([(self._import, ""), (f"{self.name}.steady()", "41")])
            text = "\n\n".join([self._say("control"), works, self._say("contrast"), self._session([(call, wrong)])])
            return {"code": (None, text), **expected}
        if shape == "comment":
            remarks = {True: self._say("wrong"), False: self._say("fine")}
            lines = [f"{code}  # {shown}\n# {remarks[code == call]}\n" for code, shown in steps]
            return {"code": ("code", self._script(*lines)), **expected}
        script = ("code", self._script(*(f"print('{code[-6:-2]}:', repr({code}))" for code, _ in steps)))
        if shape == "sentence":
            return {"code": script, "actual": (None, self._say("values", wrong=wrong, right=right))}
        printed = "\n".join(f"{code[-6:-2]}: {shown}" for code, shown in steps)
        expected = (
            {"expected": ("expected", fence(printed.replace(f"work: {wrong}", f"work: {right}")))} if is_wished else {}
        )
        return {"code": script, "actual": ("output", fence(printed)), **expected}

    def _missing_error_parts(self):
        script = (
            "code",
            self._script(self._random.choice(["x = {}.work()", "{}.work()", "print({}.work())"]).format(self.name)),
        )
        if self._random.random() < 0.3:
            return {"code": script, "actual": (None, self._say("should_raise"))}
        return {"code": script, "expected": ("expected_error", fence(traceback_ending(self._error, self.name)))}

    def _warning_parts(self):
        logged = f"/env/site-packages/toy/{self.name}.py:4: DeprecationWarning: the crate is 12 days stale"
        return {
            "what": self._say("warning").rstrip(":\uff1a"),
            "code": ("code", self._script(f"{self.name}.work()")),
            "actual": ("warning", fence(logged)),
        }

    def _two_ways_parts(self):
        start = self._random.choice(["x = 0.375", "import random\nx = random.random() + 1"])
        lines = [start, f"print('plain:', {self.name}.plain(x))", f"print(f'fast: {{{self.name}.work(x)}}')"]
        return {
            "what": self._say("differ"),
            "code": ("code", self._script(*lines)),
            "actual": ("output", fence("plain: 0.375\nfast: 0.61")),
        }

    def _check_parts(self):
        lines = [f"print({self.name}.steady())", f"assert {self.name}.work() == {self._right!r}"]
        return {"what": self._say("number"), "code": ("code", self._script(*lines))}

    def _unittest_parts(self):
        check = f"self.assertEqual({self.name}.work(), {self._right!r})"
        test = f"import unittest\n\nclass Work(unittest.TestCase):\n    def test_it(self):\n        {check}"
        ending = self._random.choice(["", "\n\nif __name__ == '__main__':\n    unittest.main()"])
        error = traceback_ending(f"AssertionError: {self._wrong!r} != {self._right!r}", self.name)
        log = f"F\n{'=' * 30}\nFAIL: test_it (__main__.Work)\n{error}\n\nRan 1 test in 0.001s\n\nFAILED (failures=1)"
        return {"code": ("code", fence(f"{self._import}\n{test}{ending}", "python")), "actual": ("output", fence(log))}

    def _pytest_parts(self):
        start = self._random.choice(
            ["def test_it():", "def test_it(tmp_path):", "@pytest.mark.parametrize('x', [1, 2])\ndef test_it(x):"]
        )
        check = f"assert {self.name}.work() == {self._right!r}"
        failure = f">       {check}\nE       assert {self._wrong!r} == {self._right!r}\n\ntest_a.py:5: AssertionError"
        log = f"=== FAILURES ===\n___ test_it ___\n\n{failure}\n=== 1 failed in 0.02s ==="
        return {
            "code": ("code", fence(f"import pytest\n{self._import}\n\n{start}\n    {check}", "python")),
            "actual": ("output", fence(log)),
        }

    def _command_parts(self):
        command = self._random.choice([f"toy-{self.name} --check", f"python -m toy.{self.name} --check"])
        error = traceback_ending(self._error, self.name)
        if self._random.random() < 0.5:
            return {"code": ("code", fence(f"$ {command}\n{error}", "console"))}
        return {"code": ("code", fence(command, "sh")), "actual": ("error", fence(error))}

    def _files_parts(self):
        helper = f"{self._import}\n\ndef go():\n    return {self.name}.work()"
        labelled = self._random.choice(
            [fence(f"# helper.py\n{helper}", "python"), f"`helper.py`:\n\n{fence(helper, 'python')}"]
        )
        main = "`main.py`:\n\n" + fence("import helper\n\nhelper.go()", "python")
        code = "\n\n".join([labelled, main][:: self._random.choice([1, -1])]) + "\n\n" + fence("$ python main.py")
        return {"code": ("code", code), "actual": ("error", fence(traceback_ending(self._error, self.name)))}

    def _no_symptom_parts(self):
        lines = [f"print({code})" for code, _ in self._controls()] + [f"print({self.name}.work())"]
        lines += ["import time\nprint(time.time())"] if self._trap("clock", 0.4) else []
        return {"what": self._say("vague"), "code": ("code", self._script(*lines))}

    def _notebook(self):
        def cell(code, error=""):
            name, _, message = error.partition(": ")
            outputs = [{"output_type": "error", "ename": name, "evalue": message, "traceback": []}] if error else []
            return {"cell_type": "code", "metadata": {}, "source": code, "outputs": outputs}

        self.suffix = ".ipynb"
        fair = [cell(f"{self.name}.size(10**7)", FAIR_ERROR)] if self._trap("fair error", 0.7) else []
        real = [cell(f"{self.name}.work()", self._error)]
        cells = [cell(self._import), *(fair + real if self._random.random() < 0.7 else real + fair)]
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


def publish(index, reports):
    """Put the releases of `toy` on the index, with a module and a program for each report."""
    programs = "".join(f"toy-{each.name} = toy.{each.name}:main\n" for each in reports)
    for release in range(RELEASES):
        files = {f"toy/{each.name}.py": each.module(release) for each in reports}
        files["toy/__init__.py"] = f"__version__ = '1.{release}'\n"
        files[f"toy-1.{release}.dist-info/entry_points.txt"] = f"[console_scripts]\n{programs}"
        index.publish("toy", f"1.{release}", files=files, day=30 * release)


def answer(user, report):
    """Bisect a report. Return "right", "no answer" or "false claim", and the summary."""
    path = user.folder / f"{report.name}{report.suffix}"
    path.write_text(report.text, "utf-8")
    try:
        filed = START.date() + timedelta(days=30 * report.reported + 5)
        finding = user.bisect(path, package="toy", filed=filed, quick=True)
    except firstbad.InputError as error:
        return "no answer", error.message
    if finding.exit_status:
        return "no answer", finding.summary
    first_fixed = report.first_fixed and f"1.{report.first_fixed}"
    is_true = finding.first_fixed == first_fixed and finding.first_bad in (None, f"1.{report.first_bad}")
    if (
        not is_true
        and not finding.first_fixed
        and "not fixed" not in finding.summary
        and finding.first_bad in (None, f"1.{report.first_bad}")
    ):
        return "no answer", finding.summary
    return "right" if is_true else "false claim", finding.summary
