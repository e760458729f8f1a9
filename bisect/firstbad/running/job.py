"""One run, described so that any machine can make it, and what came of it."""

from typing import Protocol

from firstbad.model.digest import digest
from firstbad.model.lock import Lock
from firstbad.model.outcome import Outcome
from firstbad.model.profile import Failures
from firstbad.model.record import Record


class Job(Record):
    label: str
    lock: Lock
    installer: str
    source: str
    code: str  # a digest of the script, less its settings, and of its files
    files: dict[str, bytes] = {}
    args: list[str] = []
    test: str | None = None
    env: dict[str, str] = {}
    home_files: dict[str, str] = {}
    watch: list[str] = []
    seed: int | None = None
    network: bool = False
    timed: str = ""  # names a series of measurements, which are comparable with no others
    needs_private_network: bool = False
    memory_gb: float = 0
    failures: Failures
    # What follows only decides when a run is stopped, or what more is recorded. See `could_give`.
    timeout: float
    pass_after: float | None = None
    expect: str | None = None
    memory_limit: int | None = None
    process_limit: int
    trace: str | None = None  # a distribution whose executed functions are wanted

    @property
    def key(self) -> str:
        """Everything that can change what the script does."""
        rest = "installer code args test env home_files watch seed network timed failures"
        return digest(self.lock.id, self.model_dump(include=set(rest.split())))

    @property
    def limits(self) -> str:
        return digest(self.timeout, self.pass_after, self.expect, self.memory_limit, self.process_limit)

    def could_give(self, outcome: Outcome) -> bool:
        """Whether running this job could have given `outcome`, which came from a job with the same key."""
        if self.trace and outcome.executed is None:
            return False
        if outcome.limits:
            return outcome.limits == self.limits
        in_time = outcome.seconds <= min(self.timeout, self.pass_after or self.timeout)
        return in_time and outcome.peak_memory <= (self.memory_limit or outcome.peak_memory)


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs it can usefully run at once."""

    def prepare(self, job: Job) -> None:
        """Get ready for a job that may come, at low priority."""

    def run(self, job: Job) -> Outcome:
        """Raises Unbuildable where the job's environment cannot be made."""

    def shell(self, job: Job, argv: list[str]) -> int:
        """Run `argv` on the user's terminal, in the sandbox that the job would get. Gives its exit status."""

    def close(self) -> None: ...
