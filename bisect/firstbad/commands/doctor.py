"""`firstbad doctor`: is this machine ready?"""

import os
import shutil
from typing import Literal

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.engine.engine import Engine
from firstbad.engine.request import open_request
from firstbad.index.addresses import current_indexes
from firstbad.index.http import Http, HttpClientError
from firstbad.index.pages import url_to_path
from firstbad.judging.criterion import BugCriterion
from firstbad.model import tags
from firstbad.model.errors import MachineError
from firstbad.model.events import Listener
from firstbad.model.indexes import Index
from firstbad.model.options import Options
from firstbad.model.record import Record
from firstbad.model.redaction import redact
from firstbad.output.blocks import Section, TableCell, Tone, bullets, row, section, table
from firstbad.output.finding import Finding
from firstbad.sandbox import gpus, machine
from firstbad.sandbox.sandbox import Sandbox

_HTTP_TIMEOUT = 4.0  # seconds
_GB = 10**9
_ENOUGH_DISK, _LEAST_DISK = 10 * _GB, _GB  # one environment with Ray and TensorFlow takes nearly a gigabyte
_CONNECTION_REMEDY = "Check the address, the network, and the proxy that pip or uv is set to."


class Check(Record):
    subject: str
    status: Literal["ok", "limited", "broken"]
    detail: str
    remedy: str = ""


class DoctorFinding(Finding):
    command: Literal["doctor"] = "doctor"
    checks: list[Check] = []

    is_about_a_bug = False

    def sections(self, width: int) -> list[Section]:
        tones: dict[str, Tone] = {"ok": "good", "limited": "unknown", "broken": "bad"}
        rows = (row(each.subject, TableCell(each.status, tones[each.status]), each.detail) for each in self.checks)
        return [
            section("Checks", table(["What", "State", "Detail"], rows)),
            section("Remedies", bullets([f"{each.subject}: {each.remedy}" for each in self.checks if each.remedy])),
        ]

    def badge(self) -> TableCell:
        return TableCell("Not ready", "bad") if self.exit_status else TableCell("Ready", "good")


def _run_checks(engine: Engine, needs_gpu: bool) -> list[Check]:
    pinned = (index for each in current_indexes().pins.values() for index in each)
    indexes = dict.fromkeys([*current_indexes().searched, *pinned])
    with activity.thread_pool(len(indexes) + 3) as pool:
        slow = [
            pool.submit(_check_sandbox, engine.sandbox),
            *(pool.submit(_check_index, index, engine.http) for index in indexes),
            pool.submit(_check_interpreters, engine),
            pool.submit(_check_gpus, engine, needs_gpu),
        ]
    return [*(each.result() for each in slow), _check_disk(engine.cache), _check_git()]


def _check_sandbox(sandbox: Sandbox) -> Check:
    try:
        kind = sandbox.kind
    except MachineError as error:
        return Check(subject="sandbox", status="broken", detail=error.message, remedy=error.hint)
    if sandbox.has_namespaces:
        return Check(subject="sandbox", status="ok", detail=kind)
    limitation = (
        "Ray cannot run, as it needs a network of its own"
        if sandbox.isolates
        else "scripts can reach your files and the network"
    )
    remedy = "Leave out --sandbox." if Sandbox("auto").has_namespaces else f"{machine.namespace_advice()}."
    return Check(subject="sandbox", status="limited", detail=f"{kind}: {limitation}", remedy=remedy)


def _check_index(index: Index, http: Http) -> Check:
    if problem := _why_unreachable(index, http):
        remedy = _CONNECTION_REMEDY if "resume" in problem.hint else problem.hint
        return Check(subject="index", status="broken", detail=problem.message, remedy=remedy)
    return Check(subject="index", status="ok", detail=redact(index.url) + (" (not asked)" if http.offline else ""))


def _why_unreachable(index: Index, http: Http) -> MachineError | None:
    """Try to reach an index. Return the error, or None if it answers or firstbad is offline."""
    if index.url.startswith("file:"):
        path = url_to_path(index.url)
        return None if path.exists() else MachineError(f"There is nothing at {path}.", "Check the address.")
    if http.offline:
        return None
    try:
        # The front page of a whole mirror is huge, so first ask for a project that most indexes have.
        status = http.get_status(f"{index.url}pip/", _HTTP_TIMEOUT) if index.kind == "simple" else 404
        if status in (403, *index.absent):
            status = http.get_status(index.url, _HTTP_TIMEOUT)
    except MachineError as error:
        return error
    only_lacks_project = index.kind == "simple" and (
        status in index.absent
        or (status == 403 and index != current_indexes().default and not http.has_credentials(index.url))
    )
    return HttpClientError(index.url, status) if status >= 400 and not only_lacks_project else None


def _check_interpreters(engine: Engine) -> Check:
    found = [each for minor in tags.testable_minors() if (each := engine.interpreters.find_local(f"3.{minor}"))]
    listed = ", ".join(each.version for each in found) or "none"
    if len(found) == len(tags.testable_minors()):
        return Check(subject="interpreters", status="ok", detail=listed)
    if _reaches_conda_forge(engine.http):
        return Check(subject="interpreters", status="ok", detail=f"{listed}; others come from conda-forge")
    return Check(
        subject="interpreters",
        status="limited" if found else "broken",
        detail=f"{listed}; conda-forge is out of reach, so a build that needs another Python cannot be tested",
        remedy="Install more with pyenv or uv, or name a mirror in FIRSTBAD_CONDA_CHANNEL.",
    )


def _reaches_conda_forge(http: Http) -> bool:
    from rattler import Channel

    repodata = f"{Channel(os.environ.get('FIRSTBAD_CONDA_CHANNEL', 'conda-forge')).base_url}noarch/repodata.json"
    return not http.offline and not _why_unreachable(Index(repodata, "file"), http)


def _check_gpus(engine: Engine, is_needed: bool) -> Check:
    """Check that --gpu would work. A machine with no GPU at all has no fault, unless one `is_needed`."""
    try:
        found = gpus.find_gpus()
        with engine.cache.scratch() as scratch:
            gpus.check_in_sandbox(engine.sandbox, scratch)
    except MachineError as error:
        if not is_needed and not shutil.which("nvidia-smi"):
            return Check(subject="gpu", status="ok", detail="none, so --gpu cannot be used")
        return Check(
            subject="gpu", status="broken" if is_needed else "limited", detail=error.message, remedy=error.hint
        )
    return Check(subject="gpu", status="ok", detail=f"ready for --gpu: {', '.join(found)}")


def _check_disk(cache: Cache) -> Check:
    free = cache.free_bytes()
    detail = f"{free / _GB:,.1f} GB free at {cache.root}"
    if free >= _ENOUGH_DISK:
        return Check(subject="disk", status="ok", detail=detail)
    return Check(
        subject="disk",
        status="limited" if free >= _LEAST_DISK else "broken",
        detail=f"{detail}; a bisection of Ray needs {_ENOUGH_DISK // _GB} GB",
        remedy="Run `firstbad cache prune`, or give a larger disk with --cache-dir.",
    )


def _check_git() -> Check:
    if path := shutil.which("git"):
        return Check(subject="git", status="ok", detail=path)
    return Check(
        subject="git", status="limited", detail="commits and checkouts cannot be tested", remedy="Install git."
    )


def doctor(options: Options | None = None, *, listener: Listener | None = None) -> DoctorFinding:
    """Check the sandbox, indexes, interpreters, GPUs, free disk and git, and say how to fix each problem."""
    options = options or Options()
    # An engine that is asked for GPUs would end the command if there are none, and doctor has to report that.
    with open_request(options.model_copy(update={"gpu": False}), listener) as request:
        finding = DoctorFinding(checks=_run_checks(request.engine, options.gpu), summary="This machine is ready.")
        broken, limited = (
            ", ".join(dict.fromkeys(each.subject for each in finding.checks if each.status == status))
            for status in ("broken", "limited")
        )
        if broken:
            finding.summary, finding.exit_status = f"This machine is not ready: {broken}.", MachineError.exit_status
        elif limited:
            finding.summary = f"This machine is ready, with limits: {limited}."
        return request.finish(finding, [], BugCriterion().verdict)
