"""Decides when to stop a run, and turns the way it ended into an outcome."""

import codecs
import re
import signal
import time
from collections.abc import Callable, Mapping, Sequence

import psutil

from firstbad.execution.job import Job
from firstbad.execution.workspace import Result
from firstbad.judging import signatures, tracebacks
from firstbad.judging.noise import strip_decoration
from firstbad.judging.tracebacks import RaisedError, without_source
from firstbad.model.checks import expect_patterns
from firstbad.model.outcome import Frame, Outcome, Signature, Status
from firstbad.model.redaction import redact
from firstbad.sandbox.supervise import TAIL, CappedBuffer, Ending, ResourceUsage

_OVERLAP = 4096
_MOST_LINES_REMEMBERED = 10_000
SKIP = 125
_KILL_CODES = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT}
_GRACE = 2.0  # seconds for a script that has shown the bug to finish its traceback, or to end by itself
_RECOVERY_TIME = 20.0  # seconds for a script to recover or end after it logs one of a profile's `distress_lines`


class Output:
    """Collects both streams of a run. `seen` holds the time at which each kind of pattern last matched."""

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self.stdout = CappedBuffer()
        self.log = CappedBuffer()
        self.lines = 0  # on standard output
        self.new_chunks = 0  # those with a line that had not been printed before
        self._known_lines: set[int] = set()
        self.seen: dict[str, float] = {}
        self.first_seen: dict[str, float] = {}
        self._patterns = [(kind, re.compile(each, re.M)) for kind, many in patterns.items() for each in many]
        self._out, self._error = _Stream(), _Stream()

    def add(self, chunk: bytes, is_stdout: bool) -> None:
        self.log.add(chunk)
        self._count_if_new(chunk)
        if is_stdout:
            self.stdout.add(chunk)
            self.lines += chunk.count(b"\n")
        if self._patterns:
            stream = self._out if is_stdout else self._error
            self._search(stream.complete_lines(chunk), stream)

    def close(self) -> None:
        for stream in (self._error, self._out):
            self._search(stream.unfinished, stream)

    def _count_if_new(self, chunk: bytes) -> None:
        """Count a chunk, unless it only repeats earlier lines, as a script does that polls for ever."""
        lines = set(map(hash, chunk.splitlines()))
        if lines <= self._known_lines:
            return
        self.new_chunks += 1
        if len(self._known_lines) > _MOST_LINES_REMEMBERED:
            self._known_lines.clear()
        self._known_lines |= lines

    def _search(self, lines: str, stream: "_Stream") -> None:
        """Record which patterns match the new `lines`. A match may start in earlier lines, but counts only once."""
        if not lines:
            return
        before = stream.searched
        text = before + (strip_decoration(lines) if "\x1b" in lines else lines)
        stream.remember_tail(text)
        for kind, pattern in self._patterns:
            if pattern.search(text) and _count_matches(pattern, text) > _count_matches(pattern, before):
                self.seen[kind] = time.monotonic()
                self.first_seen.setdefault(kind, self.seen[kind])


class _Stream:
    def __init__(self) -> None:
        self.unfinished = ""
        self.searched = ""  # only its end
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def complete_lines(self, chunk: bytes) -> str:
        """Add a chunk and return the lines that it completes. A pattern that ends in `$` must not see half a line."""
        text = self.unfinished + self._decoder.decode(chunk)
        cut = text.rfind("\n") + 1
        if not cut and len(text) > TAIL:
            cut = len(text)
        self.unfinished = text[cut:]
        return text[:cut]

    def remember_tail(self, text: str) -> None:
        start_of_a_line = text.find("\n", -_OVERLAP) + 1 if len(text) > _OVERLAP else 0
        self.searched = text[start_of_a_line:][-_OVERLAP:]


def _count_matches(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(without_source(strip_decoration(text))))


def watch_output(job: Job) -> Output:
    """Return a collector for the job's output that looks for --expect and for its profiles' failure patterns."""
    rules = job.failures
    patterns = {
        "expect": _expect_patterns(job),
        "fatal": rules.fatal_lines,
        "distress": rules.distress_lines,
        "recovery": rules.recovery_lines,
        "machine fault": rules.trouble_lines,
    }
    return Output(patterns)


def _expect_patterns(job: Job) -> list[str]:
    return expect_patterns(job.settings.expect) if job.settings.expect else []


def memory_limit(job: Job) -> int:
    return job.settings.memory_limit or int(psutil.virtual_memory().total * 0.75)


def reason_to_stop(
    job: Job, output: Output, usage: ResourceUsage, steps: Callable[[], int], idle_seconds: float = 0
) -> str | None:
    """Return why a running script should be stopped now, or None. `steps` counts its lines of progress."""

    def waited(kind: str, seconds: float) -> bool:
        return kind in output.first_seen and time.monotonic() - output.first_seen[kind] > seconds

    if usage.memory > memory_limit(job):
        return "memory"
    if usage.processes > job.settings.process_limit:
        return "processes"
    if waited("expect", _GRACE) and not job.settings.watch:
        return "expect"
    if waited("fatal", _GRACE) or (_has_unrecovered_error(output) and waited("distress", _RECOVERY_TIME)):
        return "failure"
    if job.settings.pass_after:
        return "pass after" if usage.seconds >= job.settings.pass_after else None
    is_healthy = not _has_unrecovered_error(output) and not {"fatal", "expect"} & set(output.seen)
    early_pass = job.milestone
    if early_pass and is_healthy and usage.seconds >= early_pass.seconds and steps() >= early_pass.steps:
        return "early pass"
    if job.idle_limit and idle_seconds >= job.idle_limit:
        return "idle"
    return "timeout" if usage.seconds >= job.settings.timeout else None


def _has_unrecovered_error(output: Output) -> bool:
    """Whether the run has logged one of its profile's `distress_lines`, and none of its `recovery_lines` since."""
    return output.seen.get("distress", 0) > output.seen.get("recovery", 0)


def killed_from_outside(ending: Ending, result: Result | None) -> bool:
    """Whether the run seems to have been killed from outside. Only a rerun shows if the script killed itself."""
    interrupted = bool(result and result.raised and result.raised.type == "KeyboardInterrupt")
    return not ending.stopped and (ending.code is None or ending.code in _KILL_CODES or interrupted)


def ran_out_of_space(job: Job, signature: Signature | None) -> bool:
    """Whether the run failed on a full disk. The disk may have space again, once the script's files are removed."""
    if not signature or re.search(r"/dev/full|ENOSPC|No space left", job.script.text):
        return False  # a script that mentions a full disk is testing that on purpose
    return bool(re.search(r"No space left on device|Disk quota exceeded", signature.message))


def classify(
    job: Job, ending: Ending, result: Result | None, output: Output, log: str, stack: str
) -> tuple[Status, Signature | None, str]:
    """Return a finished run's status, its signature, and a reason if those two need explaining."""
    rules = job.failures
    if ending.stopped == "memory":
        limit = f"used more than {memory_limit(job) // 2**20} MB (--memory-limit)"
        return "crash", Signature(type="MemoryLimit", message="the run used too much memory"), limit
    if ending.stopped == "processes":
        limit = f"started more than {job.settings.process_limit} processes (--process-limit)"
        return "crash", Signature(type="ProcessLimit", message="the run started too many processes"), limit
    if result and result.raised:
        return "fail", signatures.signature_from_exception(result.raised, log, rules), ""
    if ending.code == SKIP:
        return "skip", None, (result and result.reason) or f"the script exited {SKIP}"
    if "fatal" in output.seen or (ending.stopped and _has_unrecovered_error(output)):
        logged = signatures.signature_from_log(log, rules) or _signature_from_line(
            log, rules.fatal_lines + rules.distress_lines, job
        )
        return "fail", logged, "its log shows a failure"
    if ending.stopped == "expect":
        logged = _matching_exception(log, job) or _signature_from_line(log, _expect_patterns(job), job)
        return "fail", logged, "stopped once its output matched --expect"
    if ending.stopped == "pass after":
        return "pass", None, f"still running after {job.settings.pass_after:g} s (--pass-after)"
    if ending.stopped == "early pass":
        return "pass", None, f"stopped after {ending.seconds:.0f} s, well past the point at which the bug shows"
    if ending.stopped:
        signature = _signature_from_stack("Timeout", "the script did not finish", stack, job)
        if ending.stopped == "idle":
            return "timeout", signature, f"after {ending.seconds:.0f} s, the last {job.idle_limit:g} of them idle"
        return "timeout", signature, f"after {job.settings.timeout:g} s"
    if ending.code and ending.code < 0:
        return "crash", _signature_from_stack("Signal", _signal_name(-ending.code), stack, job), ""
    if ending.code:
        return "fail", _signature_from_exit(ending.code, result, log, job), ""
    if job.script.test is not None and not result:
        return "skip", None, "the process ended before its tests had"
    return "pass", None, ""


def test_outcomes(job: Job, ending: Ending, result: Result | None, output: Output) -> dict[str, Outcome] | None:
    """Return the outcome of each test in a test file, or None if the run went wrong outside any single test."""
    was_cut_short = ending.stopped or "fatal" in output.seen or (ending.code or 0) < 0
    if not job.script.runs_all_tests or not result or result.cases is None or was_cut_short:
        return None
    return {name: _test_outcome(case, job) for name, case in result.cases.items()}


def finished_tests(job: Job, so_far: Result, output: Output) -> dict[str, Outcome]:
    """Return the outcome of each test that ended before its file was cut short.

    A failure in the log cannot be traced to one test, so then there are none.
    """
    if "fatal" in output.seen or _has_unrecovered_error(output):
        return {}
    return {name: _test_outcome(case, job) for name, case in (so_far.cases or {}).items()}


def _test_outcome(case: Result, job: Job) -> Outcome:
    seconds = round(case.seconds, 4)
    if case.raised:
        signature = signatures.signature_from_exception(case.raised, "", job.failures)
        return Outcome(status="fail", signature=signature, traceback=redact(case.traceback), seconds=seconds)
    status: Status = "skip" if case.exit == SKIP else "pass"
    return Outcome(status=status, reason=case.reason, skipped_on_import=case.skipped_on_import, seconds=seconds)


def _signature_from_exit(code: int, result: Result | None, log: str, job: Job) -> Signature:
    """Return the signature of a run that exited with a non-zero status.

    A traceback at the very end of the log is taken as the reason. An earlier one may be harmless.
    """
    last_lines = log.rstrip().splitlines()[-4:]
    chains = tracebacks.parse(log)
    if chains and any(chains[-1].type in line for line in last_lines):
        return signatures.signature_from_exception(chains[-1], log, job.failures)
    message = result.exit if result and isinstance(result.exit, str) else f"exit status {code}"
    raised = RaisedError(type="SystemExit", message=message, frames=result.exit_frames if result else [])
    return signatures.signature_from_exception(raised, "", job.failures)


def _matching_exception(log: str, job: Job) -> Signature | None:
    """Return the signature of the first traceback in `log` that matches --expect."""
    found = (signatures.signature_from_exception(raised, "", job.failures) for raised in tracebacks.parse(log))
    return next(
        (each for each in found if any(re.search(pattern, str(each)) for pattern in _expect_patterns(job))), None
    )


def _signature_from_line(log: str, patterns: list[str], job: Job) -> Signature:
    lines = (line for line in strip_decoration(log).splitlines() if any(re.search(each, line) for each in patterns))
    return Signature(type="Output", message=signatures.normalise(next(lines, ""), job.failures))


def _signature_from_stack(kind: str, message: str, stack: str, job: Job) -> Signature:
    """Return a signature with one thread's frames in a faulthandler dump.

    That is the thread that crashed, if it runs Python code. Otherwise it is the main one, which is listed last.
    """
    threads = stack.rstrip().split("\n\n")
    crashed = [each for each in threads if kind == "Signal" and each.startswith("Current thread")]
    with_frames = [each for each in (*threads, *crashed) if 'File "' in each]
    found = re.findall(r'File "(.+)", line (\d+) in (.+)', "".join(with_frames[-1:]))
    frames = [
        Frame(file=file, line=int(line), function=function)
        for file, line, function in reversed(found)
        if not file.startswith("<run>/.firstbad")
    ]
    return signatures.signature_from_exception(RaisedError(type=kind, message=message, frames=frames), "", job.failures)


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
