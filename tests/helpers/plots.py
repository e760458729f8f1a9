"""What a generated history is made of: a bug, its rewording, a second bug that looks like it, and distractions."""

from typing import NamedTuple

_CALL = "lib.work()"
_WORKS = "def work():\n    return 1"


class Plot(NamedTuple):
    bug: str
    reworded: str
    twin: str = ""  # none for a bug that raises nothing
    script: str = _CALL
    good: str = _WORKS
    expect: str = ""  # matches the bug in both wordings, and not its twin

    def error(self, is_reworded):
        """The last line of the bug's traceback, as a reporter would paste it."""
        names = {}
        exec(self.reworded if is_reworded else self.bug, names)
        try:
            names["work"]()
        except Exception as error:
            return f"{type(error).__name__}: {error}"


def _raising(error, function="check"):
    return f"def work():\n    {function}()\n\ndef {function}():\n    raise {error}"


def _returning(value):
    return f"def work():\n    return {value}"


_HANDLING = """
def work():
    try:
        check()
    except ValueError:
        raise RuntimeError('the worker could not be restarted')

def check():
    raise ValueError('the batch has no rows')
"""
_IN_A_THREAD = """
import threading

def work():
    thread = threading.Thread(target=check)
    thread.start()
    thread.join()

def check():
    raise ValueError('the queue was closed twice')
"""
_HELPER = """
def require(holds, message):
    assert holds, message

width, height = lib.work()
require(width == 1, 'the width is wrong')
require(height == 1, 'the height is wrong')
"""
_EXITS = """
import sys
width, height = lib.work()
if width != 1:
    print('the width is wrong')
    sys.exit(1)
if height != 1:
    print('the height is wrong')
    sys.exit(1)
"""
_UNITTEST = """
import unittest

class Size(unittest.TestCase):
    def test_width(self):
        self.assertEqual(lib.work()[0], 1)

    def test_height(self):
        self.assertEqual(lib.work()[1], 1)

unittest.main()
"""
_SIZES = {"bug": _returning("2, 1"), "reworded": _returning("3, 1"), "twin": _returning("1, 2")}

PLOTS = [
    Plot(
        _raising("ValueError('the widget melted at %r' % object())"),
        _raising("ValueError('the widget has melted at %r' % object())"),
        _raising("TypeError('an unrelated slip')"),
        expect="melted",
    ),
    Plot(
        _raising("ValueError('the shapes do not match')", "encode"),
        "def work():\n    layer()\n\ndef layer():\n    encode()\n\ndef encode():\n"
        "    raise ValueError('the two shapes do not match')",
        _raising("ValueError('the shapes do not match')", "decode"),
    ),
    Plot(
        _raising("ValueError('`horizon` must be set before training')"),
        _raising("ValueError('`horizon` must be set before training starts')"),
        _raising("ValueError('`gamma` must be set before training')"),
        expect="`horizon` must",
    ),
    Plot(
        _raising("ValueError('use_pytorch has been deprecated.')"),
        _raising("ValueError('use_pytorch has been deprecated. Use framework instead.')"),
        _raising("ValueError('sample_batch_size has been deprecated.')"),
        expect="use_pytorch has",
    ),
    Plot(
        _raising("ValueError('the batch has no rows')"),
        _raising("ValueError('the sampled batch has no rows')"),
        _HANDLING,
    ),
    Plot(
        _raising("OSError('worker %d lost its lease' % __import__('os').getpid())"),
        _raising("OSError('worker %d has lost its lease' % __import__('os').getpid())", "_check"),
        _raising("OSError('the checkpoint is truncated')"),
        expect="lost its lease",
    ),
    Plot(_raising("ValueError('the queue was closed twice')"), _IN_A_THREAD, _raising("KeyError('queue')")),
    Plot(**_SIZES, script=_HELPER, good=_returning("1, 1")),
    Plot(**_SIZES, script=_EXITS, good=_returning("1, 1")),
    Plot(**_SIZES, script=_UNITTEST, good=_returning("1, 1")),
    Plot(_returning("'2021-03-04'"), _returning("'2021-03-04'"), "", "print(lib.work())", _returning("'2021-04-03'")),
    Plot(_returning("'1000.0kB'"), _returning("'1000.0kB'"), "", "print(lib.work())", _returning("'1.0MB'")),
]

NOISES = [
    "",
    "print({package}.__version__)",
    "import time\nstart = time.perf_counter()\nsum(range(999))\nprint(time.perf_counter() - start)",
    "import uuid\nprint('job', uuid.uuid4(), 'at', object())",
    "import datetime, tempfile\nprint(datetime.datetime.now(), tempfile.mkdtemp())",
    "import os\nfor _ in range(1 + os.urandom(1)[0] % 5):\n    print('loss', int.from_bytes(os.urandom(4), 'big'))",
]

# Goes between the good form of `work` and the bad one, and has the package choose one of them for each call.
FLAKY = """
_good = work
{bug}
_bad = work

def work():
    from urllib.request import urlopen
    return _bad() if urlopen({url!r}).read() == b'1' else _good()
"""
PORTED_CALL = "lib.wait(seconds=5)"
BEFORE_PORT = "def wait(seconds):\n    pass"
AFTER_PORT = """
def wait(millis=None, seconds=None):
    if seconds is not None:
        raise TypeError('`wait(seconds=..)` has been deprecated. Use `wait(millis=..)` instead.')
"""
# With this, the ported script fails just as the bug does, on a release that does not have the bug.
MISLEADING_PORT = """
    if millis < 1000:
        _bad()

_good = work
{bug}
_bad, work = work, _good
"""

TOO_OLD, REMOVED = "too old", "removed"
# The first line of the package that the script reaches.
OBSTACLES = {
    "skip": "raise SystemExit(125)",
    # What a lookup raises with no network, without making one.
    "network": "import socket; raise socket.gaierror(-3, 'Temporary failure in name resolution')",
}
REPAIRABLE = {
    "undeclared": "import undeclared",
    "optional": "import importlib.util\n    if not importlib.util.find_spec('optional'):\n"
    "        raise RuntimeError('This needs optional. Run `pip install optional`.')",
}
