"""One run, described so that any machine can make it, and what came of it."""

from typing import Protocol

from firstbad.envs.lock import Lock
from firstbad.findings import Record, Signature, Status
from firstbad.judging.values import Leaf
from firstbad.profiles import Failures
from firstbad.store.records import digest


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
    failures: Failures
    # What follows only decides when a run is stopped, or what more is recorded. See `Outcome.holds_for`.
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


class Outcome(Record):
    status: Status
    signature: Signature | None = None
    reason: str = ""
    seconds: float = 0
    peak_memory: int = 0
    stdout: str = ""
    log: str = ""
    traceback: str = ""
    values: dict[str, Leaf] = {}
    tests: list[str] = []
    executed: list[str] | None = None  # "file:first line:name" for each function that ran
    matched: str | None = None  # the job's `expect`, if the output matched it
    limits: str | None = None  # the job's, if one of them cut the run or its output short
    isolation: str = ""

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "timeout", "crash")

    @property
    def ran(self) -> bool:
        return self.failed or self.status == "pass"

    def __str__(self) -> str:
        return str(self.signature or (f"{self.status}: {self.reason}" if self.reason else self.status))

    def holds_for(self, job: Job) -> bool:
        """Whether running `job` could have given this outcome, which came from a job with the same key."""
        if job.trace and self.executed is None:
            return False
        if self.limits:
            return self.limits == job.limits
        in_time = self.seconds <= min(job.timeout, job.pass_after or job.timeout)
        return in_time and self.peak_memory <= (job.memory_limit or self.peak_memory)


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs it can usefully run at once."""

    def prepare(self, job: Job) -> None:
        """Get ready for a job that may come, at low priority."""

    def run(self, job: Job) -> Outcome:
        """Raises Unbuildable where the job's environment cannot be made."""

    def close(self) -> None: ...
