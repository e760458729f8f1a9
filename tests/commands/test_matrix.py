"""`matrix`: one repro in the cells of a grid."""

import sys

import pytest

import firstbad
from firstbad import InputError
from users import BAD, GOOD, OTHER

HERE = f"3.{sys.version_info.minor}"
NEEDS_EXTRA = "import importlib.util\ndef work():\n    assert importlib.util.find_spec('extra'), 'no stub'\n"

pytestmark = pytest.mark.shared_environments


def test_matrix_names_the_factors(user, index):
    index.history("demo", [GOOD, NEEDS_EXTRA, GOOD])
    index.publish("extra", "1", day=50)
    finding = firstbad.matrix(user.script(), user.options(axes=["demo=1.0,1.1,latest", "extra=absent,1"]))
    assert [run.axes for run in finding.runs if run.verdict == "bad"] == [{"demo": "1.1", "extra": "absent"}]
    assert finding.factors == ["demo", "extra"]
    assert finding.summary == "The script fails when demo is 1.1 and extra is absent."


def test_matrix_keeps_another_failure_apart(user, index):
    index.history("demo", [OTHER, GOOD, BAD])
    finding = firstbad.matrix(user.script(settings='axes = {demo = ">=1.0,<2"}'), user.options())
    assert [run.verdict for run in finding.runs] == ["unknown", "good", "bad"]
    assert [group.type for group in finding.groups] == ["ValueError", "TypeError"]


def test_dry_run_finds_impossible_cells_and_downloads_nothing(user, index):
    index.publish("demo", "1.0.0", GOOD)
    index.publish("demo", "1.0.1", GOOD, requires=["helper"])
    index.publish("demo", "1.1.0", GOOD, requires_python="<3.8")
    index.publish("helper", "1")
    axes = ["demo=minors", f"python={HERE}", "helper=era,absent"]
    finding = firstbad.matrix(user.script(), user.options(axes=axes), dry_run=True)
    assert [cell.status for cell in finding.cells] == ["planned", "impossible", "impossible", "impossible"]
    assert "cannot be absent" in finding.cells[1].reason
    assert f"does not support Python {HERE}" in finding.cells[2].reason
    assert (sorted(finding.downloads), index.downloads(), finding.runs) == (["demo==1.0.1", "helper==1"], [], [])


def test_pairwise_runs_fewer_cells_and_still_explains(user, index):
    index.history("demo", [GOOD])
    script = user.script("import os\nassert (os.environ['A'], os.environ['C']) != ('1', '2')")
    axes = [f"env.{name}=0,1,2" for name in "ABCD"]
    finding = firstbad.matrix(script, user.options(axes=axes, cover="pairwise"))
    assert finding.factors == ["env.A", "env.C"]
    assert len(finding.cells) < 30


def test_too_large_a_matrix_is_refused(user, index):
    index.history("demo", [GOOD])
    axes = [f"env.{name}=0,1,2,3,4,5,6,7,8,9" for name in "ABCDEFGH"]
    with pytest.raises(InputError, match="100,000,000 cells"):
        firstbad.matrix(user.script(), user.options(axes=axes))


def test_an_axis_takes_pre_releases_if_the_script_asks_for_them(user, index):
    index.publish("demo", "1.0", GOOD)
    index.publish("demo", "1.1rc1", BAD, day=1)
    script = user.script(settings='pre = true\naxes = {demo = ">=1"}')
    assert firstbad.matrix(script, user.options(), dry_run=True).axes == {"demo": ["1.0", "1.1rc1"]}
