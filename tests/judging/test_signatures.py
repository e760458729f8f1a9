from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstbad.judging import signatures, tracebacks
from firstbad.judging.same_bug import same_bug
from firstbad.model.outcome import Frame, Signature
from firstbad.model.profile import merge_failure_patterns
from firstbad.profiles import load_profiles

RULES = merge_failure_patterns(load_profiles().all())
SITE = "/opt/env/lib/python3.9/site-packages"


def frames(*functions):
    return "".join(f'  File "{SITE}/pkg/mod.py", line 7, in {name}\n    step()\n' for name in functions)


def trace(last_line, *functions):
    return f"Traceback (most recent call last):\n{frames(*functions)}{last_line}\n"


NESTED = (
    trace("ray.exceptions.RayTaskError(KeyError): \x1b[36mray::Algo.train()\x1b[39m (pid=11, ip=10.0.0.1)", "get")
    + frames("train")
    + "ray.exceptions.RayActorError: The actor died because of an error raised in its creation task, ray::W()\n"
    + frames("setup", "lookup")
    + "KeyError: 'reward'\n"
)
HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
GRAPH = (
    "tensorflow.python.framework.errors_impl.InvalidArgumentError: Graph execution error:\n\n"
    "Detected at node 'p/lens' defined at (most recent call last):\n"
    '    File "x.py", line 3, in <module>\n      build()\n'
    "Node: 'p/lens'\nYou must feed a value for placeholder tensor 'p/lens' with dtype int32\n\t [[{{node p/lens}}]]"
)


@pytest.mark.parametrize(
    ("log", "expected", "function"),
    [
        (NESTED, "KeyError: 'reward'", "lookup"),
        ("".join(f"\x1b[2m(W pid=5)\x1b[0m {line}\n" for line in NESTED.splitlines()), "KeyError: 'reward'", "lookup"),
        (trace("OSError: no", "a") + HANDLING + trace("ValueError: Error fetching: [1]", "b"), "OSError: no", "a"),
        (trace("OSError: no", "a") + CAUSED + trace("RuntimeError: step failed", "b"), "OSError: no", "a"),
        (trace("ImportError: x", "a") + HANDLING + trace("TypeError: real", "b"), "TypeError: real", "b"),
        (trace(GRAPH, "run"), "InvalidArgumentError: You must feed a value for placeholder tensor", "run"),
        (trace("ValueError: at 0x7f00aa11 in /tmp/x1/f, pid=77", "a"), "ValueError: at 0x… in <path>, pid=<n>", "a"),
        (
            trace("KeyError: 'k'", "a") + "Exception ignored in: <f>\n" + trace("TypeError: late", "b"),
            "KeyError: 'k'",
            "a",
        ),
        (
            trace("ModuleNotFoundError: No module named 'extra'", "optional")
            + "2020-01-01 ERROR runner.py:5 -- Error processing event.\n"
            + trace("AssertionError", "check")
            + trace("TypeError: at shutdown", "close"),
            "AssertionError",
            "check",
        ),
        (trace("ray.exceptions.RayTaskError(IndexError): ray::f()", "get") + frames("cut"), "IndexError", "cut"),
    ],
)
def test_root_cause_of_a_log(log, expected, function):
    found = signatures.signature_from_log(log, RULES)
    assert (str(found), found.frames[-1].function, found.frames[-1].file) == (expected, function, "pkg/mod.py")


def test_a_wrapper_with_no_cause_of_its_own_takes_it_from_the_log():
    wrapper = tracebacks.RaisedError(type="TuneError", message="('Trials did not complete', [PPO_0])")
    assert str(signatures.signature_from_exception(wrapper, NESTED, RULES)) == "KeyError: 'reward'"
    assert signatures.signature_from_exception(wrapper, "", RULES).type == "TuneError"


def test_any_exception_that_quotes_a_traceback_is_a_wrapper():
    wrapper = tracebacks.RaisedError(type="RuntimeError", message="worker 3 died:\n" + trace("KeyError: 'k'", "a"))
    assert str(signatures.signature_from_exception(wrapper, "", RULES)) == "KeyError: 'k'"


def failure(text, *places):
    kind, _, message = text.partition(": ")
    stack = [
        Frame(file="<repro>", line=place, function="<module>")
        if isinstance(place, int)
        else Frame(file="pkg/mod.py", line=1, function=place)
        for place in places
    ]
    return Signature(type=kind, message=message, frames=stack)


@pytest.mark.parametrize(
    ("same", "one", "other"),
    [
        (True, ("ValueError: cannot fold the map", 3, "f"), ("ValueError: unable to fold map (size 4)", 3, "f")),
        (
            True,
            ("ValueError: label 2 is outside [0, 2)", 3, "f"),
            ("ValueError: label 9 is outside [0, 9)", 3, "_f_op"),
        ),
        (
            False,
            ("ValueError: invalid input shape", 3, "go", "parse"),
            ("ValueError: invalid input shape", 3, "go", "draw"),
        ),
        (True, ("AssertionError", 3, "f"), ("AssertionError", 3, "f", "helper")),
        (True, ("AssertionError: got red", 3), ("AssertionError: got blue", 3)),
        (
            True,
            ("AttributeError: 'Old' object has no attribute 'x'", 3, "f"),
            ("AttributeError: 'New' object has no attribute 'x'", 3, "f"),
        ),
        (
            False,
            ("AttributeError: 'A' object has no attribute 'x'", 3, "f"),
            ("AttributeError: 'A' object has no attribute 'y'", 3, "f"),
        ),
        (False, ("AssertionError", 3), ("AssertionError", 4)),
        (False, ("AssertionError", 3, "f"), ("AssertionError", 3, "g")),
        (False, ("IndexError: list index out of range", 3, "f"), ("IndexError: list index out of range", 3, "g")),
        (False, ("ValueError: the widget melted", 3, "f"), ("ValueError: bad configuration", 3, "f")),
        (False, ("ValueError: same words", 3, "f"), ("TypeError: same words", 3, "f")),
        (False, ("KeyError: 'a'", 3, "f"), ("KeyError: 'b'", 3, "f")),
        (False, ("AssertionError: wrong size", 7, 2), ("AssertionError: wrong colour", 8, 2)),
        (False, ("AssertionError", 7, 2), ("AssertionError", 8, 2)),
        (True, ("AssertionError: wrong size", 7, 2), ("AssertionError: wrong size", 8, 2)),
        (True, ("AssertionError: got red", 7, 2), ("AssertionError: got blue", 2)),
        (False, ("ValueError: invalid input shape", 3, "parse"), ("ValueError: invalid input shape", 4, "render")),
        (True, ("ValueError: invalid input shape", 3, "parse"), ("ValueError: invalid input shape", 4, "parse")),
        (False, ("SystemExit: exit status 1", 3), ("SystemExit: exit status 1", 4)),
        (True, ("SystemExit: exit status 1", 3), ("SystemExit: exit status 1",)),
        (
            False,
            ("ValueError: training a policy requires a positive `lr` setting", 3, "f"),
            ("ValueError: training a policy requires a positive `gamma` setting", 3, "f"),
        ),
        (
            False,
            ("ValueError: `rollouts` has been deprecated. Use `env_runners` instead.", 3, "warn"),
            ("ValueError: `exploration` has been deprecated. Use `env_runners(explore=..)` instead.", 3, "warn"),
        ),
        (
            False,
            ("ValueError: fold() is deprecated, and will go in a future release", 3, "warn"),
            ("ValueError: melt() is deprecated, and will go in a future release", 3, "warn"),
        ),
        (
            True,
            ("ValueError: `rollouts` has been deprecated.", 3, "warn"),
            ("ValueError: `Config.rollouts(..)` has been deprecated. Use `env_runners` instead.", 3, "warn"),
        ),
        (
            False,
            ("ValueError: `gamma` must be set before training", 3, "f"),
            ("ValueError: `horizon` must be set before training starts", 3, "f"),
        ),
        (False, ("Signal: SIGSEGV", 3), ("Signal: SIGABRT", 3)),
    ],
)
def test_likeness(same, one, other):
    assert same_bug(failure(*one), failure(*other)) == same_bug(failure(*other), failure(*one)) == same


def in_layer(inner, name="shell"):
    return (
        f'Exception encountered when calling layer "{name}" (type Shell).\n\n{inner}\n\nCall arguments received:\n  x'
    )


def in_autograph(error, line=9):
    return f'in user code:\n\n    File "<run>/work/repro.py", line {line}, in call  *\n        step()\n\n    {error}\n'


INNER_LAYER = in_layer(in_autograph("TypeError: no good", 4))


@pytest.mark.parametrize(
    ("raised", "line"),
    [
        ("TypeError: " + in_layer("no good"), 7),
        ("TypeError: " + in_layer(in_autograph("TypeError: no good")), 9),
        (
            "TypeError: " + in_autograph("TypeError: " + indent(INNER_LAYER, "    ", bool)),
            4,
        ),
        ("TypeError: Exception encountered when calling Shell.call().\n\n\x1b[1mno good\x1b[0m\n\nArguments: x", 7),
        (
            "StagingError: in converted code:\n\n  a/b.py:3 f  *\n    g()\n  a/b.py:5 g\n\n  TypeError: no good",
            5,
        ),
    ],
)
def test_the_error_behind_a_frameworks_preamble(raised, line):
    found = signatures.signature_from_log(trace(raised, "call"), RULES)
    assert (str(found), found.frames[-1].line) == ("TypeError: no good", line)


LOOKUP = trace("KeyError: 'the colour'", "get", "find")
DISK = trace("OSError: disk on fire", "get", "read")
GAVE_UP = trace("RuntimeError: loading went wrong", "main", "get")


@pytest.mark.parametrize(
    ("same", "one", "other"),
    [
        (False, DISK, DISK + HANDLING + trace("TypeError: bad handler", "main", "get", "report")),
        (False, DISK + HANDLING + GAVE_UP, LOOKUP + HANDLING + GAVE_UP),
        (False, DISK + CAUSED + GAVE_UP, LOOKUP + CAUSED + GAVE_UP),
        (True, DISK, DISK + HANDLING + trace("LoadError: could not load: disk on fire", "main", "get")),
        (True, DISK + HANDLING + GAVE_UP, DISK + CAUSED + GAVE_UP),
        (True, DISK + HANDLING + GAVE_UP, GAVE_UP),
        (True, DISK + CAUSED + GAVE_UP, GAVE_UP),
        (True, DISK + CAUSED + GAVE_UP, DISK),
    ],
)
def test_likeness_of_chains(same, one, other):
    one, other = signatures.signature_from_log(one, RULES), signatures.signature_from_log(other, RULES)
    assert same_bug(one, other) == same_bug(other, one) == same


PIECES = st.sampled_from([*NESTED.splitlines(), *GRAPH.splitlines(), HANDLING, CAUSED, ""]) | st.text(max_size=30)


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(st.lists(PIECES, max_size=30))
def test_any_text_parses_to_a_signature_that_is_its_own_bug(lines):
    found = signatures.signature_from_log("\n".join(lines), RULES)
    assert found is None or (found.type and same_bug(found, found))
