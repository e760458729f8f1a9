"""`qualify --since`: sets apart what an earlier qualification already showed, and remembers its flaky tests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from firstbad.commands import load
from firstbad.commands.qualify.results import PASSES, Entry, FlakyTest, Qualification, Since
from firstbad.engine.request import Request
from firstbad.judging.same_bug import same_bug
from firstbad.model.errors import InputError
from firstbad.model.redaction import redact
from firstbad.model.script import Script
from firstbad.output.parts import join_labels

# With seven repeats, a test that fails half the time on both builds is taken for a regression once in 65,536 times.
# A flaky test that fails on the baseline is repeated too, since that failure could hide a regression.
_REPEATS_IF_FLAKY = {"regressions": 7, "fixes": 3, "still_failing": 3}
_MOST_CANDIDATES = 10  # that are kept for each flaky test
_NOT_RUN = "it was not run"
_WHY_UNSETTLED = {
    "still_failing": "it now fails on the baseline too",
    "flaky": "it now both passes and fails",
    "known": "it is now listed as known",
    "untested": "it could not be tested",
    "not_reached": "it was not reached",
}

Key = tuple[str, frozenset[tuple[str, str]]]  # a row's repro and its axis values


class EarlierQualification:
    """What the finding of --since says about each row. Without --since, it knows no row."""

    def __init__(self, request: Request, package: str, paths: Sequence[str | Path]) -> None:
        self._request = request
        self._paths = [redact(str(each)) for each in paths]
        self._path = request.options.since
        self._finding = earlier = _read_finding(self._path, package) if self._path else None
        self._moved = _moved_paths(earlier.paths, self._paths) if earlier else {}
        entries = earlier.entries() if earlier else ()
        self._rows = {self._key(entry.repro, entry.axes): (kind, entry) for kind, entry in entries}
        remembered = with_own_flaky_tests(earlier, earlier.flaky_history) if earlier else []
        self._flaky = {self._name_today(each.repro): each.candidates for each in remembered}

    def repeats(self, script: Script, axes: Mapping[str, str], kind: str) -> int:
        """Return how often a row of this kind must at least be repeated, given what it did before."""
        if not self._finding:
            return 0
        repro = script.name if script.runs_all_tests else script.title
        if self._name_today(repro) in self._flaky and kind in _REPEATS_IF_FLAKY:
            return _REPEATS_IF_FLAKY[kind]
        earlier_kind, _ = self._rows.get(self._key(repro, axes), ("", None))
        is_mended = earlier_kind == "regressions" and kind in PASSES
        return 1 if is_mended and not self._request.options.quick else 0

    def record(self, finding: Qualification) -> None:
        """Mark the finding's entries as new, seen or mended, and hand on the flaky tests."""
        finding.paths = self._paths
        remembered = [FlakyTest(repro=name, candidates=candidates) for name, candidates in self._flaky.items()]
        finding.flaky_history = with_own_flaky_tests(finding, remembered)
        if not (earlier := self._finding):
            return
        now = {self._key(entry.repro, entry.axes): (kind, entry) for kind, entry in finding.entries()}
        for key, (kind, entry) in now.items():
            self._mark(entry, kind, key, earlier.candidate)
        unsettled = [
            Entry(repro=key[0], axes=entry.axes, signature=entry.signature, reason=why)
            for key, (kind, entry) in self._rows.items()
            if kind == "regressions" and (why := _why_unsettled(*now[key]) if key in now else _NOT_RUN)
        ]
        finding.since = Since(
            finding=str(self._path), baseline=earlier.baseline, candidate=earlier.candidate, unsettled=unsettled
        )
        if now and not now.keys() & self._rows.keys():
            self._request.note(
                f"No row of {self._path} has the repro and axis values of one here, so all count as new."
            )
        if earlier.baseline != finding.baseline:
            self._request.note(f"The earlier qualification had another baseline, {earlier.baseline}.")

    def _mark(self, entry: Entry, kind: str, key: Key, earlier_candidate: str) -> None:
        earlier_kind, before = self._rows.get(key, ("", None))
        remarks = [entry.reason]
        if kind == "regressions":
            is_seen = earlier_kind == "regressions" and before is not None and _fail_alike(before, entry)
            entry.since = "seen" if is_seen else "new"
            if earlier_kind in ("", "untested", "not_reached"):
                remarks.append(f"it was not tested on {earlier_candidate}")
            elif not is_seen and earlier_kind == "regressions":
                remarks.append(f"it failed in another way on {earlier_candidate}")
            elif earlier_kind in ("still_failing", "known"):
                remarks.append(f"it failed on {earlier_candidate} too, but did not count as a regression")
        elif kind in PASSES and earlier_kind == "regressions":
            entry.since = "mended"
        if key[0] in self._flaky and (kind != "passing" or entry.since):
            remarks.append(f"it was flaky when {join_labels(self._flaky[key[0]])} was qualified")
        entry.reason = "; ".join(filter(None, remarks))

    def _key(self, repro: str, axes: Mapping[str, str]) -> Key:
        return self._name_today(repro), frozenset(axes.items())

    def _name_today(self, repro: str) -> str:
        """Return a repro's name in one spelling, under the path that this command was given."""
        file, separator, test = repro.partition("::")
        path = _plain_path(file)
        for old, new in self._moved.items():
            if path.is_relative_to(old):
                return f"{new / path.relative_to(old)}{separator}{test}"
        return _plain_name(repro)


def with_own_flaky_tests(finding: Qualification, remembered: Iterable[FlakyTest]) -> list[FlakyTest]:
    """Return the remembered flaky tests together with those of `finding`, each once."""
    own = (FlakyTest(repro=_plain_name(entry.repro), candidates=[finding.candidate]) for entry in finding.flaky)
    candidates: dict[str, list[str]] = defaultdict(list)
    for test in (*remembered, *own):
        candidates[test.repro] += test.candidates
    return [
        FlakyTest(repro=name, candidates=list(dict.fromkeys(labels))[-_MOST_CANDIDATES:])
        for name, labels in sorted(candidates.items())
    ]


def merge_since(merged: Qualification, shard: Qualification) -> None:
    """Add a shard's flaky tests to `merged`. An earlier regression stays unsettled only if no shard settled it."""
    merged.flaky_history = with_own_flaky_tests(shard, [*merged.flaky_history, *shard.flaky_history])
    if merged.since and shard.since:
        theirs = {(each.repro, frozenset(each.axes.items())): each for each in shard.since.unsettled}
        pairs = ((each, theirs.get((each.repro, frozenset(each.axes.items())))) for each in merged.since.unsettled)
        merged.since.unsettled = [other if ours.reason == _NOT_RUN else ours for ours, other in pairs if other]


def _read_finding(path: Path, package: str) -> Qualification:
    earlier = load(path)
    remedy = f"Give --since the JSON that `firstbad qualify` wrote for {package} with --json or --results."
    if not isinstance(earlier, Qualification):
        raise InputError(f"{path} is a finding of `{earlier.command}`, and not a qualification.", remedy)
    if earlier.package != package:
        raise InputError(f"{path} is a qualification of {earlier.package}, and not of {package}.", remedy)
    if earlier.shard:
        raise InputError(
            f"{path} is only shard {earlier.shard} of a qualification.",
            "Merge the shards with `firstbad report SHARD.json... --format json -o FILE`, and give that file.",
        )
    return earlier


def _moved_paths(earlier: Sequence[str], now: Sequence[str]) -> dict[Path, Path]:
    """Pair each earlier path that is no longer given with a new one of the same name, as rc1/tests and rc2/tests."""
    before, after = ([_plain_path(each.partition("::")[0]) for each in paths] for paths in (earlier, now))
    gone = [old for old in before if not any(new.is_relative_to(old) or old.is_relative_to(new) for new in after)]
    namesakes = {old: [new for new in after if new.name == old.name and new not in before] for old in gone}
    return {old: found[0] for old, found in namesakes.items() if len(found) == 1}


def _plain_name(repro: str) -> str:
    file, separator, test = repro.partition("::")
    return f"{_plain_path(file)}{separator}{test}"


def _plain_path(text: str) -> Path:
    path, here = Path(text), Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path


def _fail_alike(before: Entry, after: Entry) -> bool:
    if before.signature and after.signature:
        return before.signature == after.signature or same_bug(before.signature, after.signature)
    return before.signature == after.signature


def _why_unsettled(kind: str, entry: Entry) -> str:
    """Say why a row that was a regression is now neither one nor a pass. Return "" if it is either."""
    return ": ".join(filter(None, [_WHY_UNSETTLED[kind], entry.reason])) if kind in _WHY_UNSETTLED else ""
