"""Searches the changes across an edge for the smallest part that takes the bug out of the bad build."""

from collections.abc import Iterable
from contextlib import suppress

from firstbad.commands.bisect.patch.candidates import Candidates
from firstbad.commands.bisect.patch.trials import OutOfRuns, Trials
from firstbad.model.outcome import Signature
from firstbad.model.run import Run
from firstbad.patching.changes import Change, Changes
from firstbad.patching.hunks import Hunk, join_hunks, replacements_for, split_into_hunks
from firstbad.patching.needs import Needs
from firstbad.search.ranked import GrowingSearch, shrink

_FIRST_GUESSES = 9  # changes that are tried before it is checked whether any Python file matters
_MOST_GUESSES_AT_NEEDS = 2  # for one mixture that fails in another way
_MOST_SEARCHED_INSIDE = 4
_SHARE_FOR_GUESSES = 0.6  # of the budget; the rest is kept for the search over whole files


class PatchSearch:
    """Goes from the likeliest definitions, or failing that from whole files, down to hunks."""

    def __init__(self, trials: Trials, changes: Changes, candidates: Candidates, needs: Needs) -> None:
        self.is_finished = True  # False if the runs were used up while a smaller patch was still possible
        self.all_files_are_enough: bool | None = None  # None if that was not tried, or cannot be judged
        self._trials = trials
        self._changes = changes
        self._candidates = candidates
        self._needs = needs
        self._excluded: set[Change] = set()
        self._growing = GrowingSearch(self._test_with_needs, self._blame)
        self._share = 1.0
        self._best: list[Change] = []  # the last choice that was good
        self._last_run: Run | None = None  # of the last choice that was tested, unless that needed no run
        self._last_failure: Signature | None = None

    def find(self, excluded: Iterable[Change] = ()) -> list[Change]:
        """Return the smallest changes that make the bad build good, or nothing. No `excluded` change is used."""
        self._excluded, self._best, self.is_finished = set(excluded), [], True
        try:
            if chosen := self._find_definitions():
                self._share = 1.0
                chosen = shrink(chosen, self._test_exactly)
                return self._fewest_hunks(self._needs.with_certain(chosen))
        except OutOfRuns:
            self.is_finished = False
            return self._best
        return []

    def _find_definitions(self) -> list[Change]:
        """Return a few changes that are enough, with all that they are thought to need."""
        likely, unlikely = ([each for each in some if each not in self._excluded] for some in self._candidates[:2])
        growing = self._growing = GrowingSearch(self._test_with_needs, self._blame)
        if found := growing.add(likely[:_FIRST_GUESSES]):
            return self._needs.with_likely(found)
        if not self._excluded:
            self.all_files_are_enough = self._test(self._changes.whole_files())
            self._best = []
            if self.all_files_are_enough is False:
                return []
        self._share = _SHARE_FOR_GUESSES if self.all_files_are_enough else 1.0
        with suppress(OutOfRuns):
            if found := self._search_inside(growing.set_aside):
                return found
            tried_inside = len(growing.set_aside)
            if found := growing.add(likely[_FIRST_GUESSES:]) or growing.retry_set_aside():
                return self._needs.with_likely(found)
            if found := self._search_inside(growing.set_aside[tried_inside:]):
                return found
            if found := growing.add(unlikely):
                return self._needs.with_likely(found)
        self._share = 1.0
        return self._best or (self._search_files() if self.all_files_are_enough and not self._excluded else [])

    def _search_inside(self, spoiled: list[Change]) -> list[Change]:
        """Search the hunks of changes that fail in another way, as when a fix shares a function with a refactoring."""
        for change in spoiled[:_MOST_SEARCHED_INSIDE]:
            hunks = split_into_hunks(change)
            if len(hunks) > 1 and (found := GrowingSearch(self._test_hunks).add(hunks)):
                return self._needs.with_certain(join_hunks(found) or [])
        return []

    def _search_files(self) -> list[Change]:
        """Shrink the set of all changed files, which is known to be enough, and then go on within those left."""
        candidates = self._candidates
        order = {change: place for place, change in enumerate(candidates.likeliest_first + candidates.unlikely)}
        places = {file: place for place, file in enumerate(dict.fromkeys(each.file for each in order))}
        files = self._changes.whole_files()
        files.sort(key=lambda each: (places.get(each.file, len(places)), each.file not in candidates.loaded))
        files = shrink(files, self._test_exactly)
        inside = [change for each in files for change in self._changes.in_file(each.file) or [each]]
        inside.sort(key=lambda each: (order.get(each, len(order)), each.is_removal))
        # Other files may still use what a module loses, so such removals are made only if it takes them.
        keeping_globals = [each for each in inside if each.owner or not each.is_removal]
        for choice in (keeping_globals, [each for each in inside if not each.removes_a_global], inside):
            if self._test_exactly(choice):
                return choice
        return files

    def _fewest_hunks(self, chosen: list[Change]) -> list[Change]:
        """Leave out every hunk that is not needed, except those that take the place of deleted code."""
        certain = {needed for each in chosen for needed in self._needs.with_certain([each])[1:]}
        # What is certainly needed comes and goes with the hunks that need it, if it is new.
        own = [each for each in chosen if each not in certain or not each.is_addition] or chosen
        own = own if set(self._needs.with_certain(own)) == set(chosen) else chosen
        hunks = [hunk for change in own for hunk in split_into_hunks(change)]
        fewest = shrink(hunks, self._test_hunks)
        if replacements := replacements_for(fewest, hunks):
            fewest = fewest + replacements if self._test_hunks(fewest + replacements) else hunks
        return self._needs.with_certain(join_hunks(fewest) or chosen)

    def _test_hunks(self, hunks: list[Hunk]) -> bool | None:
        joined = join_hunks(hunks)
        return None if joined is None else self._test_exactly(joined)

    def _test_with_needs(self, chosen: list[Change]) -> bool | None:
        """Test changes with all that they may need. If that fails in another way, guess at more needs and retry."""
        if len(chosen) == 1 and chosen[0] in self._best and self._test_exactly(chosen):
            return True  # this was likely, and spares a run with needs that would be left out next
        applied = self._needs.with_likely(chosen)
        is_good = self._test(applied)
        if is_good is None and self._last_run and self._last_run.passed:
            return False  # a third output may be half of the fix, so these changes are kept for the next test
        first_failure, lacking = self._last_failure, list[Change]()
        for _ in range(_MOST_GUESSES_AT_NEEDS):
            failure = self._last_failure
            if is_good is not None or not failure or (lacking and failure == first_failure):
                break
            if not (more := self._needs.guess_lacking(failure, applied)):
                break
            lacking += more
            applied = self._needs.with_likely(chosen + lacking)
            is_good = self._test(applied)
        if is_good is not None and first_failure:
            newest = [each for each in chosen if each not in self._growing.harmless]
            self._needs.remember(lacking, first_failure, newest)
        self._last_failure = first_failure
        return is_good

    def _blame(self, group: list[Change]) -> list[Change]:
        return self._needs.blame(self._last_failure, group) if self._last_failure else []

    def _test_exactly(self, chosen: list[Change]) -> bool | None:
        return self._test(self._needs.with_certain(chosen))

    def _test(self, applied: list[Change]) -> bool | None:
        self._last_run = self._last_failure = None
        if self._excluded.intersection(applied) or self._needs.lacks_an_attribute(applied):
            return None
        run = self._last_run = self._trials.try_files(self._changes.apply(applied), self._share)
        is_good, self._last_failure = self._trials.is_good(run), run.outcome.signature
        if is_good:
            self._best = applied
        return is_good
