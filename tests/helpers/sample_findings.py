"""A finding of every kind, modelled on real RLlib bugs."""

from itertools import product

from firstbad.analysis.report_scripts import ImportFinding
from firstbad.commands.bisect.finding import BisectFinding, Change, Effect, OtherFailure, StageRecord, Step
from firstbad.commands.confirm import ConfirmFinding
from firstbad.commands.diff import DiffFinding
from firstbad.commands.drift.finding import DriftFinding
from firstbad.commands.hunt.finding import FoundDifference, HuntFinding, Pairs, ResultCounts
from firstbad.commands.matrix.finding import MatrixCell, MatrixFinding
from firstbad.commands.qualify.finding import Entry, QualifyFinding
from firstbad.commands.qualify.results import RegressionCause, Since, Upgrade
from firstbad.commands.reduce.finding import NeededSetting, ReduceFinding, ScriptSize
from firstbad.commands.run import RunFinding
from firstbad.commands.triage.finding import Triaged, TriageFinding
from firstbad.model.outcome import Frame, Signature
from firstbad.model.records import Cause, Commit, Difference, Patch, PatchCommit, RunRecord, Suspect

REPRO = "repros/tf2_encoder.py"
BUG = Signature(
    type="AttributeError",
    message="'NoneType' object has no attribute 'Module'",
    frames=[Frame(file="ray/rllib/core/models/torch/base.py", line=22, function="<module>")],
)
OTHER = Signature(type="ImportError", message="cannot import name 'ObsType' from 'gym.core'")
GOOD_SHA, BAD_SHA = "3f9c2ab71d" * 4, "8e41d07c5a" * 4
DIFF = "@@ -20,3 +20,3 @@\n class Encoder(Model):\n-    base = object\n+    base = nn.Module\n"
COMMON = {"repro": REPRO, "isolation": "bubblewrap", "firstbad": "0.1.0", "created": "2026-03-02T10:14:00Z"}


def run(build, signature=None, **fields):
    traceback = (
        'Traceback (most recent call last):\n  File "<repro>", line 14, in <module>\n'
        f"    algo = config.build()\n{signature}"
    )
    defaults = {
        "repro": REPRO,
        "versions": {"ray": build, "numpy": "1.24.3", "tensorflow": "2.12.0"},
        "python": "3.10.14",
        "as_of": "2023-06-09",
        "outcome": "fail" if signature else "pass",
        "verdict": "good" if signature is None else "bad" if signature == BUG else "unknown",
        "seconds": 4.7,
        "peak_memory": 612_000_000,
        "cached": False,
        "traceback": traceback if signature else "",
        "log": f"Started a local Ray instance.\nlog of {build}",
        "repeat": f"firstbad run {REPRO} --on {build}",
    }
    return RunRecord(build=build, signature=signature, **defaults | fields)


def bisect():
    releases = {
        "2.0.0": ("2022-08-19", OTHER),
        "2.0.1": (),
        "2.1.0": (),
        "2.2.0": ("2022-12-13", None),
        "2.3.0": (),
        "2.4.0": ("2023-04-25", None),
        "2.5.0": ("2023-06-08", BUG),
        "2.5.1": (),
        "2.6.0": (),
        "2.6.1": ("2023-07-24", BUG),
        "2.7.0": (),
        "2.7.2": ("2024-01-19", BUG),
        "2.8.0": ("2023-11-03", None),
        "2.9.0": (),
        "2.10.0": ("2024-03-21", None),
    }
    runs, steps = [], []
    for build, tried in releases.items():
        step = Step(build=build, yanked=build == "2.6.1")
        if tried:
            runs.append(run(build, tried[1]))
            step.date, step.verdict, step.runs = tried[0], runs[-1].verdict, [len(runs) - 1]
        steps.append(step)
    runs.append(run("2.4.0", purpose="cross-check", log="log of the cross-check"))
    return BisectFinding(
        **COMMON,
        summary="ray 2.5.0 broke the script and 2.8.0 fixed it; 2.4.0 was the last good release.",
        package="ray",
        signature=BUG,
        bug="the most recent failure that a later release cured",
        last_good="2.4.0",
        first_bad="2.5.0",
        last_bad="2.7.2",
        first_fixed="2.8.0",
        cause=Cause(
            kind="package",
            package="ray",
            version="2.5.0",
            last_good="2.4.0",
            explanation="2.4.0 still passes with the dependencies of 2.5.0.",
        ),
        suspects=[Suspect(file="ray/rllib/core/models/base.py", function="Encoder", reason="changed", diff=DIFF)],
        other_failures=[OtherFailure(signature=OTHER, builds=["2.0.0"])],
        stages=[StageRecord(title="releases", steps=steps)],
        runs=runs,
        repairs=["Added setuptools, which ray 2.0.0 imports and does not declare."],
        notes=["2.7.2 was uploaded after 2.8.0."],
        repeat=f"firstbad bisect {REPRO} --range '>=2,<2.11'",
    )


def fine_bisect():
    """A bisection that went on to commits, with every optional part filled."""
    finding = bisect()
    first = len(finding.runs)
    finding.runs += [run(f"commit:{GOOD_SHA}"), run(f"commit:{BAD_SHA}"), run(f"commit:{BAD_SHA}", BUG)]
    steps = [
        Step(build=f"commit:{GOOD_SHA}", verdict="good", runs=[first]),
        Step(build=f"commit:{BAD_SHA}", verdict="bad", runs=[first + 1, first + 2]),
    ]
    finding.stages.append(StageRecord(title="commits", steps=steps))
    finding.releases = {"last_good": "2.4.0", "first_bad": "2.5.0"}
    finding.last_good, finding.first_bad = GOOD_SHA, BAD_SHA
    commit = Commit(sha=BAD_SHA, subject="Add Torch encoders", date="2023-05-02T09:00Z", pull_request=34567)
    finding.commits = {"first_bad": commit}
    finding.untested, finding.backports = ["2.4.1"], ["2.6.4"]
    finding.confidence, finding.failure_rate, finding.credible_span = 0.99996, 0.3, ["2.5.0", "2.5.1"]
    finding.effect = Effect(
        metric="time", unit="s", before=2, after=3, scale="ratio", size=1.5, low=1.4, high=1.6, p_value=0.001
    )
    finding.changes = [Change(before="2.4.0", after="2.5.0", differences=diff().differences)]
    finding.fix_cause = Cause(kind="dependency", package="gym", version="0.26", changes=["gym 0.23 -> 0.26"])
    return finding


def matrix():
    axes = {"ray": ["2.4.0", "2.5.1", "2.8.0"], "python": ["3.10", "3.11"], "torch": ["absent", "1.12.1"]}
    runs, cells = [], []
    for ray, python, torch in product(*axes.values()):
        where = {"ray": ray, "python": python, "torch": torch}
        if (python, torch) == ("3.11", "1.12.1"):
            reason = "torch 1.12.1 has no wheel for Python 3.11"
            cells.append(MatrixCell(axes=where, status="impossible", reason=reason))
            continue
        group = 0 if (ray, torch) == ("2.5.1", "absent") else 1 if (ray, python) == ("2.4.0", "3.11") else None
        runs.append(run(ray, None if group is None else [BUG, OTHER][group], axes=where))
        cells.append(MatrixCell(axes=where, status=runs[-1].outcome, run=len(runs) - 1, group=group))
    return MatrixFinding(
        **COMMON,
        summary="Fails when ray is 2.5.1 and torch is absent; Python does not matter.",
        axes=axes,
        cells=cells,
        groups=[BUG, OTHER],
        factors=["ray", "torch"],
        runs=runs,
        repeat=f"firstbad matrix {REPRO}",
    )


def dry_run():
    return MatrixFinding(
        **COMMON,
        summary="2 cells would run.",
        axes={"ray": ["2.4.0", "2.5.1"]},
        cells=[MatrixCell(axes={"ray": ray}, status="planned") for ray in ("2.4.0", "2.5.1")],
        downloads={"ray==2.4.0": 58_600_000, "torch==1.12.1": 776_300_000, "gym==0.23.1": None},
    )


def diff():
    weights = Difference(name="w['fc']", left="0.25", right="0.5", shape=[4, 2], dtype="float32", max_error=0.25)
    return DiffFinding(
        **COMMON,
        summary="ray 2.0.0 and 2.1.0 differ in w and in their output.",
        exit_status=1,
        sides=["2.0.0", "2.1.0"],
        same=False,
        differences=[weights, Difference(name="output", left="3 lines", right="3 lines", detail=DIFF)],
        set_aside=["result['time_total_s']"],
        lock_changes={"ray": ("2.0.0", "2.1.0"), "gym": (None, "0.23.1")},
        runs=[run("2.0.0", values={"loss": 0.125}), run("2.1.0", values={"loss": float("nan")})],
    )


def confirm():
    return ConfirmFinding(
        **COMMON,
        summary="Inconclusive: the nightly fails in another way.",
        exit_status=3,
        package="ray",
        status="inconclusive",
        bad="2.5.1",
        on="nightly",
        signature=BUG,
        runs=[run("2.5.1", BUG), run("nightly", OTHER)],
        repeat=f"firstbad confirm {REPRO} --bad 2.5.1 --on nightly",
    )


def qualify():
    finding = QualifyFinding(
        **COMMON | {"repro": "repros"},
        summary="ray 2.5.0 breaks 2 cases that pass on 2.4.0, and fixes 2.",
        exit_status=1,
        package="ray",
        baseline="2.4.0",
        candidate="2.5.0",
        axes={"python": ["3.9", "3.10"]},
        repeat="firstbad qualify repros --package ray --baseline 2.4.0 --candidate 2.5.0",
    )
    suite = [
        (finding.regressions, "tf2_encoder", None, BUG, {"group": 0, "first_bad": "2.5.0rc1"}),
        (finding.fixes, "gym_spaces", OTHER, None, {}),
        (finding.still_failing, "a2c_entropy", BUG, OTHER, {"changed": True}),
        (finding.flaky, "impala_async", None, OTHER, {"reason": "failed 1 of 3 runs"}),
        (finding.known, "dqn_replay", OTHER, OTHER, {"reason": "waits for gymnasium"}),
        (finding.untested, "sac_gpu", None, None, {"reason": "needs a GPU"}),
        (finding.passing, "ppo_cartpole", None, None, {}),
    ]
    for (entries, name, before, after, more), python in product(suite, finding.axes["python"]):
        where = {"repro": f"repros/{name}.py", "axes": {"python": python}}
        sides = {"baseline": len(finding.runs), "candidate": len(finding.runs) + 1}
        finding.runs += [run("2.4.0", before, **where), run("2.5.0", after, **where)]
        entries.append(Entry(**where, **sides, signature=after or before, **more))
    return finding


def release_gate():
    """A qualification with --since, and with each kind of cause."""
    finding = qualify().model_copy(update={"fixes": [], "still_failing": [], "flaky": [], "known": []})
    patch = Patch(
        edge="break",
        applies_to="2.5.0",
        diff="--- a/ray/encoder.py\n+++ b/ray/encoder.py\n@@ -1 +1 @@\n-base = nn.Module\n+base = object\n"
        + " #\n" * 30,
        functions=["ray/encoder.py:Encoder.build"],
        commits=[PatchCommit(sha="1" * 40, subject="Share the encoders", pull=34567)],
    )
    click = Cause(kind="dependency", package="click", version="8.3.1", last_good="8.2.1")
    finding.causes = [
        RegressionCause(patch=patch, proof=0),
        RegressionCause(dependencies=[click], bounds=["click<8.3.1"], proof=0),
        RegressionCause(explanation="It takes a change in compiled code."),
    ]
    finding.regressions.append(finding.regressions[0].model_copy(update={"repro": "repros/actors.py"}))
    for number, entry in enumerate(finding.regressions):
        entry.cause, entry.since = number, "new" if number else "seen"
    finding.passing[0].since = "mended"
    unsettled = [Entry(repro="repros/gone.py", reason="it was not run")]
    finding.since = Since(finding="rc1.json", baseline="2.4.0", candidate="2.5.0rc1", unsettled=unsettled)
    finding.upgrades = [Upgrade(package="click", old="8.2.1", new="8.3.1", held_back_from="9.0")]
    return finding


def drift():
    return DriftFinding(
        **COMMON,
        summary="gym 0.26.0 broke the script.",
        good="2022-08-20",
        bad="2022-10-01",
        signature=OTHER,
        cause=Cause(kind="dependency", package="gym", version="0.26.0", last_good="0.25.2"),
        constraints=["gym<0.26.0"],
        lock_changes={"gym": ("0.25.2", "0.26.2")},
        runs=[run("2.0.0"), run("2.0.0", OTHER, verdict="bad")],
    )


def single_run():
    return RunFinding(**COMMON, summary="ray 2.5.1 fails.", exit_status=1, package="ray", runs=[run("2.5.1", BUG)])


def imported():
    return ImportFinding(
        summary="The report has no runnable script.",
        exit_status=3,
        package="ray",
        versions={"ray": "2.5.1"},
        python="3.10",
        signature=BUG,
        missing=["The code block uses MyEnv and never defines it."],
    )


def reduced():
    return ReduceFinding(
        summary="The script is down from 46 to 2 lines, and shows the same failure on ray 2.5.1.",
        package="ray",
        bad="2.5.1",
        signature=BUG,
        script='from ray.rllib.algorithms.ppo import PPOConfig\n\nPPOConfig().framework("tf2").build()\n',
        before=ScriptSize(lines=46, tokens=162),
        after=ScriptSize(lines=2, tokens=23),
        needs=[NeededSetting(setting='framework("tf2")', run=1)],
        tried=31,
        warm=24,
        runs=[run("2.5.1", BUG), run("2.5.1", purpose="reduce")],
        **COMMON,
    )


def hunted():
    found = FoundDifference(
        signature=BUG,
        script='PPOConfig().framework("tf2").build()\n',
        factors=["algorithm=PPO", "framework=tf2"],
        first_bad="2.6.0",
        baseline=0,
        candidate=1,
    )
    return HuntFinding(
        summary="ray 2.7.2 against 2.5.0 shows 1 regression, 1 fix in 90 programs, which cover 80% of the pairs.",
        exit_status=1,
        package="ray",
        baseline="2.5.0",
        candidate="2.7.2",
        tried=90,
        valid=70,
        pairs=Pairs(total=110, covered=80, ruled_out=10),
        regressions=[found],
        fixes=[found.model_copy(update={"signature": OTHER, "first_bad": None, "first_fixed": "2.7.0"})],
        ruled_out=["algorithm=DQN, model=LSTM"],
        tallies=[
            ResultCounts(column="PPO", row="framework=tf2", regressed=3),
            ResultCounts(column="DQN", row="model=LSTM", invalid=2),
        ],
        runs=[run("2.5.0"), run("2.7.2", BUG)],
        **COMMON,
    )


def triaged():
    fixed = Triaged(
        source="reports/37413.txt",
        status="fixed",
        summary="ray is good in 2.4.0, bad from 2.5.0 to 2.7.2, fixed in 2.8.0.",
        package="ray",
        first_fixed="2.8.0",
        passes_on="2.8.0",
        script="import ray\n",
        runs=[0, 1],
    )
    vague = Triaged(source="reports/1.txt", status="needs-repro", summary="There is no script that can be run.")
    runs = [run("2.7.2", BUG), run("2.8.0")]
    return TriageFinding(summary="2 reports: 1 fixed, 1 needs-repro.", issues=[fixed, vague], runs=runs, **COMMON)


SAMPLES = [
    bisect,
    fine_bisect,
    matrix,
    dry_run,
    diff,
    confirm,
    qualify,
    release_gate,
    drift,
    single_run,
    imported,
    reduced,
    hunted,
    triaged,
]

HOSTILE = (
    "\x1b[2J\x1b]0;title\x07\x1bc\x9b1m\x00\x08\u202e\ud800\uffff @octocat #12 https://example.invalid "
    "</script></title><img src=x onerror=alert(1)> <!-- [a](b) ![c](d) *e* _f_ &lt; a\\|b | ]]> {{ 7*7 }} `\n"
    "```\n# heading\n````\r::error::boo\n\"' onfocus=alert(1) \\"
)
_ENUMERATED = {"command", "outcome", "verdict", "purpose", "status", "kind", "edge", "scale", "since"}
_USER_KEYED = {"axes", "versions", "values", "env", "wheels", "downloads", "lock_changes", "commits"}


def poisoned(finding, text=HOSTILE):
    """Return `finding` with `text` added to every free-text field."""

    def poison(value, field=""):
        if isinstance(value, dict):
            suffix = text if field in _USER_KEYED else ""
            return {key + suffix: poison(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [poison(item) for item in value]
        return value + text if isinstance(value, str) and field not in _ENUMERATED else value

    return type(finding).model_validate(poison(finding.model_dump()))
