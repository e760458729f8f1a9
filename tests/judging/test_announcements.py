"""Whether a release meant to break what it broke."""

import pytest

from firstbad.judging.announcements import how_announced
from firstbad.model.outcome import SCRIPT, Frame, Signature

CHECK = "raise ValueError('a recurrent model cannot be used with this replay buffer')"


def failure(text):
    kind, _, message = text.partition(": ")
    frames = [Frame(file=SCRIPT, line=7, function="<module>"), Frame(file="demo.py", line=1, function="work")]
    return Signature(type=kind, message=message, frames=frames)


@pytest.mark.parametrize(
    ("error", "log", "notice"),
    [
        (
            "AttributeError: module 'demo' has no attribute 'old_way'",
            "DeprecationWarning: `old_way` is deprecated",
            "deprecated",
        ),
        (
            "AttributeError: module 'demo' has no attribute 'new_way'",
            "DeprecationWarning: `old_way` is deprecated. Use `new_way`",
            None,
        ),
        (
            "AttributeError: 'Model' object has no attribute 'state'",
            "DeprecationWarning: this state of affairs is deprecated",
            None,
        ),
        ("IndexError: out of range", "<run>/repro.py:7: FutureWarning: this will change", "deprecated"),
        ("IndexError: out of range", "<run>/repro.py:3: FutureWarning: this will change", None),
        ("ValueError: `rollouts` has been deprecated", "", "retired"),
        ("NameError: name 'DEPRECATED_VALUE' is not defined", "", None),
    ],
)
def test_deprecations(error, log, notice):
    assert how_announced(failure(error), log, {}, "config.rollouts()") == notice


@pytest.mark.parametrize(
    ("error", "notice"),
    [
        ("RuntimeError: the entry was removed", None),
        ("RuntimeError: the entry was removed and cannot be read again", None),
        ("RuntimeError: 'apple' was removed", None),
        ("RuntimeError: cache was removed while in use", None),
        ("RuntimeError: fetch(): the worker is no longer alive", None),
        ("KeyError: 'size' was removed", None),
        ("ValueError: `_lookup` was removed in 2.0. Use `fetch` instead", None),
        ("ValueError: demo.inner_helper is deprecated", None),
        ("RuntimeError: fetch() was removed", "retired"),
        ("TypeError: the 'size' argument has been removed", "retired"),
        ("AttributeError: `demo.cache` was removed in the demo 2.0 release. Use `demo.store` instead.", "retired"),
        ("ValueError: 'apple' is deprecated", "retired"),
        ("ValueError: support for fruit was removed in version 2.0", "retired"),
    ],
)
def test_a_removal_is_announced_only_if_it_is_of_something_that_the_script_uses(error, notice):
    script = "import demo\nentry = demo.cache(size=1).fetch('apple')"
    assert how_announced(failure(error), "", {"demo.py": ("pass", f"raise {error!r}")}, script) == notice


@pytest.mark.parametrize(("old", "notice"), [("pass", "refused"), (f"if False: {CHECK}", None)])
def test_a_refusal_counts_only_if_it_is_new(old, notice):
    error = failure("ValueError: a recurrent model cannot be used with this replay buffer")
    assert how_announced(error, "", {"demo.py": (old, CHECK)}, "") == notice
