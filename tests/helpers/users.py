"""A user with a folder, an empty cache and the real `firstbad` command."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import firstbad
import forked_command
from firstbad.cache.folder import Cache
from firstbad.engine.request import open_request
from firstbad.installers.interpreters import Interpreters
from indexes import Reply

GOOD = "def work():\n    return 1\n"
BAD = "def work():\n    raise ValueError('the widget melted')\n"
OTHER = "def work():\n    raise TypeError('an unrelated slip')\n"
CALL = "import demo\n\ndemo.work()\n"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


def report_of(code="import demo\ndemo.work()", version="1.1"):
    """About the failure of BAD."""
    traceback = (
        'Traceback (most recent call last):\n  File "mine.py", line 2, in <module>\n    demo.work()\n'
        '  File "/env/site-packages/demo/__init__.py", line 2, in work\nValueError: the widget melted'
    )
    return f"# It melts\n\ndemo version: {version}\n\n```python\n{code}\n```\n\n```\n{traceback}\n```\n"


def edges(finding):
    return finding.last_good, finding.first_bad, finding.last_bad, finding.first_fixed


def dice(index):
    """Code that fails on every other run of each environment, by asking the test's own server."""
    turns = defaultdict(itertools.count)
    index.fault = lambda path, reply: Reply(200, b"%d" % (next(turns[path]) % 2)) if "/dice/" in path else reply
    check = f"assert urlopen('{index.base}/dice/' + __file__.split('/')[-6]).read() == b'1', 'unlucky'"
    return f"from urllib.request import urlopen\ndef work():\n    {check}\n"


def cause_of(finding):
    return finding.cause.kind, finding.cause.package, finding.cause.version


class User:
    def __init__(self, folder, index):
        self.folder = folder
        self.index = index
        self.cache = folder / "cache"

    def script(self, code=CALL, dependencies=("demo",), settings="", name="repro.py"):
        """With `dependencies=None`, the script has no block."""
        table = f"dependencies = {json.dumps(list(dependencies or ()))}\n[tool.firstbad]\n{textwrap.dedent(settings)}"
        block = "# /// script\n" + "".join(f"# {line}".rstrip() + "\n" for line in table.splitlines()) + "# ///\n"
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(("" if dependencies is None else block) + textwrap.dedent(code))
        return path

    def options(self, **given):
        """For the Python API, which spares a test the command's start-up."""
        return firstbad.Options(**{"index_url": self.index.url, "cache_dir": self.cache} | given)

    @contextmanager
    def engine(self):
        """An engine, with a request open on it."""
        with open_request(self.options(), None) as request:
            yield request.engine

    def pythons(self):
        return Interpreters(Cache(self.cache), offline=True)

    def bisect(self, script=None, **given):
        return firstbad.bisect(script or self.script(), self.options(**given))

    def run(self, code, on="1.0", **given):
        """The run of a script with this code."""
        return firstbad.run(self.script(code), on, self.options(**given)).runs[0]

    def _variables(self):
        return {**os.environ, "UV_DEFAULT_INDEX": self.index.url, "FIRSTBAD_CACHE_DIR": str(self.cache)}

    def start(self, *words, env=None, under=(), **more):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [*under, sys.executable, "-m", "firstbad", *map(str, words)]
        variables = {name: value for name, value in (self._variables() | (env or {})).items() if value is not None}
        return subprocess.Popen(argv, cwd=self.folder, env=variables, text=True, **streams | more)

    def type(self, *words, stdin=None, env=None, under=()):
        """Run a command to its end. It gets a new interpreter only if the way in which it is started matters."""
        if env or under or stdin:
            with self.start(*words, env=env, under=under, stdin=subprocess.PIPE) as process:
                stdout, stderr = process.communicate(stdin, timeout=600)
        else:
            process = forked_command.run(list(map(str, words)), self.folder, self._variables())
            stdout, stderr = process.stdout, process.stderr
        assert "firstbad itself failed" not in stderr, stderr
        assert "Traceback (most recent call last)" not in stderr, stderr
        return Result(process.returncode, stdout, stderr)
