"""Finds the patch across one edge and proves it, or says what the runs show instead."""

from dataclasses import dataclass

from firstbad.commands.bisect.patch.candidates import Candidates
from firstbad.commands.bisect.patch.files import Differences
from firstbad.commands.bisect.patch.search import PatchSearch
from firstbad.commands.bisect.patch.trials import Files, Trials
from firstbad.model.run import Run
from firstbad.model.sentences import count_noun, join_first_few
from firstbad.patching.changes import Change, Changes
from firstbad.patching.diffs import unified_diff
from firstbad.patching.hunks import only_catches_errors, only_deletes_checks
from firstbad.patching.needs import Needs

_MOST_IF_UNFINISHED = 12  # changes
_LONGEST_DIFF_OF_A_FILE = 300  # lines, where the file could not be split into definitions
_MOST_SEARCHES = 3


@dataclass(frozen=True)
class Proved:
    changes: list[Change]
    run: Run  # of the bad build with these changes
    is_smallest: bool
    prints_something_else: bool


class NotProved(Exception):
    """There is no patch. The message says why."""

    def __init__(self, why: str, *, is_compiled: bool = False) -> None:
        super().__init__(why)
        self.is_compiled = is_compiled


def _is_too_large(chosen: list[Change], is_finished: bool) -> bool:
    """Whether these changes are so many, or rewrite so much of a file, that they do not say which change did it."""
    whole_files = (unified_diff("", each.old, each.new) for each in chosen if each.kind == "file" and each.old)
    is_rewrite = any(diff.count("\n") > _LONGEST_DIFF_OF_A_FILE for diff in whole_files)
    return is_rewrite or (not is_finished and len(chosen) > _MOST_IF_UNFINISHED)


def _adds_other_files(wider: list[Change], chosen: list[Change]) -> bool:
    return {each.file for each in wider} > {each.file for each in chosen}


class Prover:
    """`upgraded` are the other packages that may make the difference."""

    def __init__(
        self, trials: Trials, changes: Changes, candidates: Candidates, differences: Differences, upgraded: list[str]
    ) -> None:
        self._trials = trials
        self._changes = changes
        self._compiled, self._moved = differences.compiled, differences.moved
        self._upgraded = upgraded
        self._search = PatchSearch(trials, changes, candidates, Needs(changes, candidates.ran))
        self._bad, self._good = trials.bad.build.short_label, trials.good.build.short_label

    def prove(self) -> Proved:
        """Return the patch, after runs with and without it. Raise NotProved if there is none."""
        trials, excluded = self._trials, list[Change]()
        if not self._changes.whole_files():
            raise self._nothing_in_python(f"{self._bad} and {self._good} have the same Python files")
        for _ in range(_MOST_SEARCHES):
            chosen, is_finished = self._find(excluded)
            run = trials.run_on(trials.bad, self._changes.apply(chosen), covered=True)
            if not trials.is_good(run):
                raise NotProved(f"A patch made {self._bad} good in one run, but not in the next.")
            if skipped := trials.lines_skipped_by(run):
                trials.required_lines |= skipped
            elif self._only_silences(chosen):
                excluded += self._originals(self._changes, chosen)
            else:
                self._check_bad_without(chosen)
                return Proved(chosen, run, is_finished, trials.prints_something_else(run))
        raise NotProved("The changes that make the script pass only keep it from reaching the bug.")

    def _find(self, excluded: list[Change]) -> tuple[list[Change], bool]:
        """Return the smallest changes that are enough, and whether the search for them came to its end.

        If the script then prints what neither build does, changes that give the good build's output are preferred,
        unless they only add a change to another file, which is likely to be unrelated to the bug.
        """
        trials, search = self._trials, self._search
        chosen, is_finished = search.find(excluded), search.is_finished
        if not chosen or _is_too_large(chosen, is_finished):
            raise self._explain_no_patch(was_silenced=bool(excluded or trials.required_lines))
        run = trials.run_on(trials.bad, self._changes.apply(chosen), covered=bool(trials.required_lines))
        if not trials.checks_output and trials.prints_something_else(run):
            trials.checks_output = True
            if (closer := search.find(excluded)) and search.is_finished and not _adds_other_files(closer, chosen):
                return closer, True
            trials.checks_output = False
        return chosen, is_finished

    def _only_silences(self, chosen: list[Change]) -> bool:
        """Whether the patch only takes away a check that the good build would pass anyway, or hides an error.

        The good build is run with the bad build's version of those definitions. If it is still good, then something
        else has removed the bug.
        """
        if not only_deletes_checks(chosen) and not only_catches_errors(chosen):
            return False
        backwards = self._changes.reversed()
        undone = Needs(backwards).with_certain(self._originals(backwards, chosen))
        run = self._run_on_good(backwards.apply(undone))
        return bool(undone) and self._trials.criterion.verdict(run) == "good"

    def _run_on_good(self, files: Files) -> Run:
        """Run the good build with these files, which have the bad build's paths."""
        return self._trials.run_on(self._trials.good, {self._moved.as_in_good(path): files[path] for path in files})

    def _originals(self, changes: Changes, chosen: list[Change]) -> list[Change]:
        """Return the whole changes to the definitions that `chosen` alters in part."""
        return [
            change
            for each in chosen
            for change in changes.in_file(each.file)
            if (change.owner, change.names) == (each.owner, each.names) or each.kind == "file"
            if each.kind != "import" and not (change.is_removal and each.is_addition and not each.owner)
        ]

    def _check_bad_without(self, chosen: list[Change]) -> None:
        """Raise unless the bug also shows when files are replaced, so that the replacing itself is not the cure."""
        trials = self._trials
        if not any(trials.is_good(run) is False for run in trials.runs if run.build == trials.bad.build):
            unchanged = {each.file: text for each in chosen if (text := self._changes.sources[each.file][0])}
            if trials.is_good(trials.run_on(trials.bad, unchanged)) is not False:
                raise NotProved(f"The bug does not show in a copy of {self._bad}, so no patch can be tested.")

    def _explain_no_patch(self, was_silenced: bool) -> NotProved:
        trials, search = self._trials, self._search
        if was_silenced:
            return NotProved("The only changes that were seen to make the script pass remove or skip a check.")
        if search.all_files_are_enough is False:
            return self._nothing_in_python(f"{self._bad} is still bad with all the Python files of {self._good}")
        if search.all_files_are_enough:
            runs = count_noun(len(trials.runs), "run")
            return NotProved(
                f"The Python files of {self._good} make {self._bad} good, but {runs} found no small part that does."
            )
        backwards = self._changes.reversed()
        if self._compiled and trials.is_good(self._run_on_good(backwards.apply(backwards.whole_files()))):
            return self._nothing_in_python(f"{self._good} is still good with all the Python files of {self._bad}")
        why = f"No part of the Python changes was seen to make {self._bad} good, and all together cannot be judged"
        return NotProved(f"{why}. The cause may lie in compiled code." if self._compiled else f"{why}.")

    def _nothing_in_python(self, evidence: str) -> NotProved:
        if self._upgraded:
            others = f"another package that changes with it ({join_first_few(self._upgraded, 3)})"
            return NotProved(
                f"{evidence}, so the cause lies in {'compiled code or ' if self._compiled else ''}{others}."
            )
        if not self._compiled:
            return NotProved(f"{evidence}, so the cause lies in another kind of file or outside the package.")
        names = join_first_few(sorted({file.rpartition("/")[2].partition(".")[0] for file in self._compiled}), 3)
        return NotProved(f"It takes a change in compiled code ({names}): {evidence}.", is_compiled=True)
