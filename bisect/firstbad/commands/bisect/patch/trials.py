"""Runs the script on a build with some of its files replaced, and says which side of an edge the run is like."""

import re
import threading
from collections.abc import Mapping
from dataclasses import replace

from firstbad.commands.bisect.edges import StageEdge
from firstbad.judging.noise import strip_decoration
from firstbad.judging.quoted_errors import logged_lines
from firstbad.judging.symptoms import LoggedLineBug
from firstbad.model.outcome import SCRIPT
from firstbad.model.run import ReplacedFiles, Run, RunSpec
from firstbad.runner.runner import Runner

Files = Mapping[str, str | None]
_MOST_TRIALS, _MOST_SECONDS = 60, 400.0  # for one edge
_LEAST_TRIALS = 8  # however long they take
_LEAST_TIMEOUT, _TIMES_AS_LONG = 60.0, 10
_TELLS_OF_A_FAILURE = r"(?i)\b(could not|failed to|unable to|has no attribute)\b|\wError: "


# Edges are searched in threads, and Python's parser is not safe in two at once. A search holds this between runs.
between_runs = threading.Lock()


class OutOfRuns(Exception):
    """The search for a patch has used the runs that it may make."""


class Trials:
    """The runs with replaced files for one edge. All of them are cold. The caller must hold `between_runs`."""

    def __init__(self, runner: Runner, edge: StageEdge, passes: int) -> None:
        self.criterion = criterion = edge.stage.criterion
        good, bad = (edge.older, edge.newer) if edge.is_break else (edge.newer, edge.older)
        self.bad = next(iter(bad.showing(criterion)), bad.first)
        self._good_runs = [run for run in good.runs if criterion.verdict(run) == "good"] or good.runs
        self.good = self._good_runs[0]
        self.runs: list[Run] = []
        self.checks_output = not criterion.is_right(self.good)  # then only the output tells the good side from others
        self.required_lines: set[int] = set()  # lines of the script that a good run must reach
        self._runner = runner
        self._passes = passes  # more than one if the bug is flaky
        self._made: dict[tuple[Run, ReplacedFiles | None, bool], Run] = {}

    @property
    def share_used(self) -> float:
        """How much of its budget the search has used."""
        seconds = sum(run.outcome.seconds for run in self.runs)
        count = len(self._made)
        return max(count / _MOST_TRIALS, min(seconds / _MOST_SECONDS, count / _LEAST_TRIALS))

    def try_files(self, files: Files, share: float = 1.0) -> Run:
        """Run the bad build with these files. Raise OutOfRuns if that is new, and `share` of the budget is used."""
        covered = bool(self.required_lines)
        if (self.bad, _replaced(files), covered) not in self._made and self.share_used >= share:
            raise OutOfRuns
        return self.run_on(self.bad, files, covered=covered)

    def run_on(self, original: Run, files: Files, *, covered: bool = False) -> Run:
        """Make a run like `original` with these files, whatever is left of the budget."""
        key = original, _replaced(files), covered
        if key not in self._made:
            settings = replace(original.spec.settings, replaced=key[1], timeout=self._timeout())
            spec = replace(original.spec, settings=settings, covered=covered, traced=False, warm=())
            between_runs.release()
            try:
                runs = self._run_until_sure(replace(spec, may_repair=False, port_rounds=0))
            finally:
                between_runs.acquire()
            self.runs += runs
            self._made[key] = runs[-1]
        return self._made[key]

    def is_good(self, run: Run) -> bool | None:
        """Whether a run is like the good build's. It is None if it is like neither that nor the bad build's."""
        verdict = self.criterion.verdict(run)
        if verdict != "good":
            return False if verdict == "bad" else None
        is_right = self.criterion.is_right(run) or not self.criterion.is_right(self.good)
        is_cut_short = run.outcome.failed and not self.good.outcome.failed
        skips_lines = run.spec.covered and not self.required_lines <= set(run.outcome.lines)
        prints_other = self.checks_output and self.prints_something_else(run)
        is_spoiled = is_cut_short or skips_lines or prints_other or self._logs_something_else(run)
        return True if is_right and not is_spoiled else None

    def _logs_something_else(self, run: Run) -> bool:
        """Whether a run logs a failure that neither build does, as when a package falls back from broken code.

        If the bug is itself a line of the log, any new line may be that one in other words.
        """
        known = strip_decoration("\n".join(each.outcome.log for each in (self.bad, *self._good_runs)))
        telling = "[A-Za-z]" if isinstance(self.criterion.bug, LoggedLineBug) else _TELLS_OF_A_FAILURE
        lines = (line for line in logged_lines(run.outcome) if re.search(telling, line))
        return not all(LoggedLineBug(line).is_in(known) for line in lines)

    def prints_something_else(self, run: Run) -> bool:
        """Whether a run prints a line that neither build prints. Output that varies by itself is not compared."""
        good = [_printed_lines(each) for each in self._good_runs]
        is_steady = len(good) > 1 and all(each == good[0] for each in good)
        return is_steady and bool(_printed_lines(run) - good[0] - _printed_lines(self.bad))

    def lines_skipped_by(self, covered: Run) -> set[int]:
        """Return the script's lines that the good build reaches, and this run does not.

        The good build is run again only if the run misses a line that is known to matter.
        """
        script, reached = self.bad.spec.script, set(covered.outcome.lines)
        if not reached or script.text != self.good.spec.script.text:
            return set()
        frames = self.bad.outcome.signature.frames if self.bad.outcome.signature else []
        failing = {frame.line for frame in frames if frame.file == SCRIPT}
        calling = {line for run in self._good_runs for line in run.outcome.executed_by if line > 0}
        if (calling or failing) and calling <= reached and failing <= set(map(script.original_line, reached)):
            return set()
        return set(self.run_on(self.good, {}, covered=True).outcome.lines) - reached

    def _run_until_sure(self, spec: RunSpec) -> list[Run]:
        runs = [self._runner.run(spec, self.criterion, "patch")]
        while len(runs) < self._passes and self.criterion.verdict(runs[-1]) == "good":
            runs.append(self._runner.repeat(runs[0], "patch"))
        return runs

    def _timeout(self) -> float:
        """Return a time limit that spares the wait for a mixture that hangs."""
        settings = self.bad.spec.settings
        ended = [run.outcome.seconds for run in (self.good, self.bad) if run.outcome.status != "timeout"]
        enough = max(_LEAST_TIMEOUT, _TIMES_AS_LONG * max(ended, default=settings.timeout))
        return settings.timeout if settings.pass_after else min(settings.timeout, round(enough))


def _replaced(files: Files) -> ReplacedFiles | None:
    return ReplacedFiles(tuple(sorted(files.items()))) if files else None


def _printed_lines(run: Run) -> set[str]:
    return set(re.sub(r"\b0x[0-9a-f]{6,}", "0x", run.outcome.stdout).splitlines())
