"""The verdict that a bug gives an outcome."""

import pytest

from firstbad import Options
from firstbad.judging import signatures
from firstbad.judging.bugs import PatternBug
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.profile import FailurePatterns

MISSING = "module 'demo' has no attribute 'wrok'"


@pytest.mark.parametrize(
    ("expect", "message", "verdict"),
    [
        ("shapes (2,3) and (4,) not aligned", "shapes (2,3) and (4,) not aligned", "bad"),
        ("range [0, 2) was left", "range [0, 2) was left", "bad"),
        ("argument after ** must be a mapping", "argument after ** must be a mapping", "bad"),
        ("use a || b", "use a || b", "bad"),
        ("use a || b", "something else", "unknown"),
        ("(?i)the (WIDGET|gadget) melted", "the widget melted", "bad"),
        (f"{MISSING}. Did you mean: 'work'?", MISSING, "bad"),
        (rf"{MISSING}\. Did you mean: 'work'\?", MISSING, "bad"),
        ("No such option. Did you mean: 'x'", "No such option.", "unknown"),
    ],
)
def test_expect_is_a_pattern_or_a_pasted_message(expect, message, verdict):
    outcome = Outcome(status="fail", signature=Signature(type="ValueError", message=message))
    assert PatternBug(Options(expect=expect).expect).verdict(outcome) == verdict


@pytest.mark.parametrize("expect", ["(", ".*", "the widget melted|", ""])
def test_a_broken_pattern_is_not_taken_for_a_message(expect):
    with pytest.raises(ValueError, match=r"not a regular expression|matches every run"):
        Options(expect=expect)


@pytest.mark.parametrize(
    ("message", "suggestion"),
    [
        (MISSING, ". Did you mean: 'work'?"),
        ("name 'sys' is not defined", ". Did you forget to import 'sys'?"),
        ("cannot import name 'wrok' from 'demo' (demo.py)", ". Did you mean: 'work'?"),
        ("work() got an unexpected keyword argument 'fats'", ". Did you mean 'fast'?"),
    ],
)
def test_the_interpreters_suggestion_is_no_part_of_a_signature(message, suggestion):
    assert (
        signatures.signature_from_report(f"AttributeError: {message}{suggestion}", FailurePatterns()).message == message
    )
