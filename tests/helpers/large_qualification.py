"""A qualification of Ray in four cells, with every kind of row and cause, in any size."""

from itertools import product

from firstbad.commands.qualify.command import conclude
from firstbad.commands.qualify.finding import QualifyFinding
from firstbad.commands.qualify.results import Entry, Since
from firstbad.model.outcome import Signature
from sample_findings import BUG, OTHER, release_gate, run

AXES = {"torch": ["2.15.1", "2.16.0"], "python": ["3.11", "3.12"]}
SHAPES = Signature(type="RuntimeError", message="mat1 and mat2 shapes cannot be multiplied")


def _row(number, torch):
    """The kind of a test's row, its failures on the two builds, and its other keys."""
    if number % 100 == 1:
        return "regressions", None, (BUG, OTHER)[number % 200 > 100], {"cause": 0, "since": "seen"}
    if number % 500 == 2 and torch == "2.16.0":
        return "regressions", None, SHAPES, {"since": "new"}
    if number % 10 == 3:
        return "untested", None, None, {"reason": "needs a GPU"}
    if number % 50 == 4:
        return "still_failing", OTHER, OTHER, {}
    return "passing", None, None, {"since": "mended" if number == 5 else None}


def large_qualification(tests):
    finding = QualifyFinding(package="ray", baseline="2.4.0", candidate="2.5.0rc2", axes=AXES)
    finding.since = Since(finding="rc1.json", baseline="2.4.0", candidate="2.5.0rc1")
    finding.causes = release_gate().causes[:1]
    finding.runs = [run("2.5.0rc2", purpose="patch")]
    for number, torch, python in product(range(tests), *AXES.values()):
        kind, before, after, more = _row(number, torch)
        where = {
            "repro": f"tests/test_{number // 50:02}.py::test_{number:04}",
            "axes": {"torch": torch, "python": python},
        }
        sides = {"baseline": len(finding.runs), "candidate": len(finding.runs) + 1}
        finding.runs += [run("2.4.0", before, **where), run("2.5.0rc2", after, **where)]
        getattr(finding, kind).append(Entry(**where, **sides, signature=after, **more))
    return conclude(finding)
