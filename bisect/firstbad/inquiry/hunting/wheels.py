"""What a hunt reads in the files of its two builds: the examples, and what changed."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from firstbad.envs.environment import Environment
from firstbad.envs.environments import Environments
from firstbad.generating.examples import Examples
from firstbad.generating.program import Program
from firstbad.inquiry.hunting.leads import Catch
from firstbad.judging.announcements import Notice, notice_of
from firstbad.model.experiment import Trial
from firstbad.model.profile import Profiles
from firstbad.model.signature import SCRIPT
from firstbad.repro.exports import module_of
from firstbad.textfiles import decode


class Wheels:
    """`old` and `new` are trials of the baseline and the candidate."""

    def __init__(self, old: Trial, new: Trial, environments: Environments, profiles: Profiles) -> None:
        self._old = old
        self._new = new
        self._environments = environments
        self._profiles = profiles
        pins = {*old.ran_in.pins, *new.ran_in.pins}
        self._distributions = {name for name in pins if profiles.package_of(name) == old.build.package}

    @cached_property
    def changed(self) -> dict[str, tuple[str, str]]:
        """Both texts of each file that differs."""
        with self._installed(self._old) as before, self._installed(self._new) as after:
            files = before.changed_in(after, self._distributions)
        return {path: (decode(old), decode(new)) for path, (old, new) in files.items()}

    def examples(self, folder: str) -> Iterator[Program]:
        yield from Examples(self._sources(self._old), self._aliases).programs(folder)

    def notice_of(self, catch: Catch, baseline_log: str) -> Notice | None:
        program, failure = catch.divergence.program, catch.bad.failure
        if program.is_deprecated:
            return "deprecated"
        if notice := notice_of(failure, baseline_log, self.changed, program.text):
            return notice
        lines = [frame.line for frame in failure.frames if frame.file == SCRIPT]
        is_dropped = program.example and lines and self._new_examples.has_dropped(program, lines[0], self.changed)
        return "documented" if is_dropped else None

    @cached_property
    def _new_examples(self) -> Examples:
        return Examples(self._sources(self._new), self._aliases)

    @property
    def _aliases(self) -> Mapping[str, str]:
        return self._profiles.of("python").prelude.names

    def _sources(self, trial: Trial) -> dict[str, str]:
        with self._installed(trial) as environment:
            files = environment.sources(self._distributions)
            return {str(file.relative_to(environment.site_packages)): decode(file.read_bytes()) for file in files}

    def _installed(self, trial: Trial) -> AbstractContextManager[Environment]:
        return self._environments.use(trial.ran_in, trial.experiment.settings.installer, trial.cell.label)


def main_module(environment: Environment, distributions: set[str]) -> str | None:
    """Of those that a package installs, the one with the most files."""
    tops = [Path(file.relative_to(environment.site_packages)).parts[0] for file in environment.sources(distributions)]
    public = [top for top in sorted(set(tops)) if module_of(top).isidentifier() and top not in ("test", "tests")]
    return module_of(max(public, key=tops.count)) if public else None
