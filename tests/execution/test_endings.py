"""What a run's ending means."""

import pytest

import firstbad
from users import GOOD

pytestmark = pytest.mark.shared_environments

CHILD = "import subprocess, sys\nsubprocess.run([sys.executable, '-c', '{}[\"deep\"]'], check=%s)\n"
FOR_EVER = "import time\ntime.sleep(600)\n"
TRIAL = "import traceback\nprint('ERROR Trial task failed')\n"
TRIAL += "try:\n    1 / 0\nexcept Exception:\n    traceback.print_exc()\n"


@pytest.mark.parametrize(
    ("code", "outcome", "signature"),
    [
        (CHILD % True, "fail", "KeyError: 'deep'"),
        (CHILD % False, "pass", "None"),
        (TRIAL, "pass", "None"),
        ("import sys\nsys.exit('no good')", "fail", "SystemExit: no good"),
        ("import os\nos._exit(3)", "fail", "SystemExit: exit status 3"),
        ("import multiprocessing as m\nm.Pool(1).apply(int, ['x'])", "fail", "ValueError: invalid literal"),
        ("raise ValueError('\\udc80 odd')", "fail", "ValueError: ? odd"),
    ],
)
def test_endings(user, index, code, outcome, signature):
    index.history("demo", [GOOD])
    run = user.run(code)
    assert run.outcome == outcome
    assert str(run.signature).startswith(signature)


def test_a_failed_trial_is_a_failure_though_the_script_exits_0(user, index):
    index.publish("ray", "1.0")
    code = TRIAL + "print('ERROR tune.py:1 -- Trials did not complete: [t]')\n"
    finding = firstbad.run(user.script(code, ["ray"]), "1.0", user.options())
    assert (finding.exit_status, finding.runs[0].signature.type) == (1, "ZeroDivisionError")


def test_a_script_that_never_ends(user, index):
    index.history("demo", [GOOD])
    shown = user.run("print('loss is nan')\n" + FOR_EVER, expect="loss is nan")
    assert (shown.verdict, shown.reason) == ("bad", "stopped once its output matched --expect")
    assert user.run(FOR_EVER, expect="loss is nan", pass_after=0.5).verdict == "good"


def test_seeding_imports_nothing_and_reaches_what_the_script_imports(user, index):
    index.history("demo", [GOOD])
    index.publish("torch", "1", "SEED = None\ndef manual_seed(seed):\n    global SEED\n    SEED = seed\n")
    code = "import sys, random\nassert 'torch' not in sys.modules\nimport torch\nseen = [torch.SEED, random.random()]\n"
    run = user.run(code + "seed, drawn = seen", with_=["torch"], seed=7, watch=["seed", "drawn"])
    assert run.values == {"seed": 7, "drawn": 0.32383276483316237}
