"""`firstbad doctor`: is this machine ready?"""

import os
import shutil
from dataclasses import dataclass
from typing import Literal

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.engine.request import open_request
from firstbad.index.addresses import Indexes, current_indexes
from firstbad.index.http import Http, Refused
from firstbad.index.pages import path_of
from firstbad.installers.interpreters import Interpreters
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
from firstbad.sandbox import machine
from firstbad.sandbox.sandbox import Sandbox

_PATIENCE = 4.0  # seconds
_GB = 10**9
_CONNECTION = "Check the address, the network, and the proxy that pip or uv is set to."


class Check(Record):
    subject: str
    status: Literal["ok", "limited", "broken"]
    detail: str
    remedy: str = ""


class DoctorFinding(Finding):
    command: Literal["doctor"] = "doctor"
    checks: list[Check] = []

    def sections(self, width: int) -> list[Section]:
        tones: dict[str, Tone] = {"ok": "good", "limited": "unknown", "broken": "bad"}
        rows = (row(each.subject, TableCell(each.status, tones[each.status]), each.detail) for each in self.checks)
        return [
            section("Checks", table(["What", "State", "Detail"], rows)),
            section("Remedies", bullets([f"{each.subject}: {each.remedy}" for each in self.checks if each.remedy])),
        ]

    def badge(self) -> TableCell:
        return TableCell("Not ready", "bad") if self.exit_status else TableCell("Ready", "good")


_ENOUGH, _TOO_LITTLE = 10 * _GB, _GB  # one environment with Ray and TensorFlow takes nearly a gigabyte


@dataclass(frozen=True)
class Checkup:
    sandbox: Sandbox
    indexes: Indexes
    http: Http
    interpreters: Interpreters
    cache: Cache

    def checks(self) -> list[Check]:
        pinned = (index for each in self.indexes.pins.values() for index in each)
        indexes = dict.fromkeys([*self.indexes.searched, *pinned])
        with activity.thread_pool(len(indexes) + 2) as pool:
            slow = [
                pool.submit(self._of_sandbox),
                *(pool.submit(self._of_index, index) for index in indexes),
                pool.submit(self._of_interpreters),
            ]
        return [*(each.result() for each in slow), self._of_disk(), _of_git()]

    def _of_sandbox(self) -> Check:
        try:
            kind = self.sandbox.kind
        except MachineError as error:
            return Check(subject="sandbox", status="broken", detail=error.message, remedy=error.hint)
        if self.sandbox.has_namespaces:
            return Check(subject="sandbox", status="ok", detail=kind)
        lack = (
            "Ray cannot run, as it needs a network of its own"
            if self.sandbox.isolates
            else "scripts can reach your files and the network"
        )
        remedy = "Leave out --sandbox." if Sandbox("auto").has_namespaces else f"{machine.remedy()}."
        return Check(subject="sandbox", status="limited", detail=f"{kind}: {lack}", remedy=remedy)

    def _of_index(self, index: Index) -> Check:
        if trouble := self._trouble_with(index):
            remedy = _CONNECTION if "resume" in trouble.hint else trouble.hint
            return Check(subject="index", status="broken", detail=trouble.message, remedy=remedy)
        return Check(
            subject="index", status="ok", detail=redact(index.url) + (" (not asked)" if self.http.offline else "")
        )

    def _trouble_with(self, index: Index) -> MachineError | None:
        if index.url.startswith("file:"):
            path = path_of(index.url)
            return None if path.exists() else MachineError(f"There is nothing at {path}.", "Check the address.")
        if self.http.offline:
            return None
        try:
            # The front page of a whole mirror is huge, so a project that most have comes first.
            status = self.http.status_of(f"{index.url}pip/", _PATIENCE) if index.kind == "simple" else 404
            if status in (403, *index.absent):
                status = self.http.status_of(index.url, _PATIENCE)
        except MachineError as error:
            return error
        is_only_lacking = index.kind == "simple" and (
            status in index.absent
            or (status == 403 and index != self.indexes.default and not self.http.has_credentials(index.url))
        )
        return Refused(index.url, status) if status >= 400 and not is_only_lacking else None

    def _of_interpreters(self) -> Check:
        found = [each for minor in tags.minors() if (each := self.interpreters.at_hand(f"3.{minor}"))]
        listed = ", ".join(each.version for each in found) or "none"
        if len(found) == len(tags.minors()):
            return Check(subject="interpreters", status="ok", detail=listed)
        if self._reaches_conda_forge():
            return Check(subject="interpreters", status="ok", detail=f"{listed}; others come from conda-forge")
        return Check(
            subject="interpreters",
            status="limited" if found else "broken",
            detail=f"{listed}; conda-forge is out of reach, so a build that needs another is a gap",
            remedy="Install more with pyenv or uv, or name a mirror in FIRSTBAD_CONDA_CHANNEL.",
        )

    def _reaches_conda_forge(self) -> bool:
        from rattler import Channel

        repodata = f"{Channel(os.environ.get('FIRSTBAD_CONDA_CHANNEL', 'conda-forge')).base_url}noarch/repodata.json"
        return not self.http.offline and not self._trouble_with(Index(repodata, "file"))

    def _of_disk(self) -> Check:
        free = self.cache.free_bytes()
        detail = f"{free / _GB:,.1f} GB free at {self.cache.root}"
        if free >= _ENOUGH:
            return Check(subject="disk", status="ok", detail=detail)
        return Check(
            subject="disk",
            status="limited" if free >= _TOO_LITTLE else "broken",
            detail=f"{detail}; a bisection of Ray wants {_ENOUGH // _GB} GB",
            remedy="Run `firstbad cache prune`, or give a larger disk with --cache-dir.",
        )


def _of_git() -> Check:
    if path := shutil.which("git"):
        return Check(subject="git", status="ok", detail=path)
    return Check(
        subject="git", status="limited", detail="commits and checkouts cannot be tested", remedy="Install git."
    )


def doctor(options: Options | None = None, *, listener: Listener | None = None) -> DoctorFinding:
    """The sandbox, indexes, interpreters and free disk, with the remedy for each lack."""
    with open_request(options, listener) as request:
        engine = request.engine
        checkup = Checkup(engine.sandbox, current_indexes(), engine.http, engine.interpreters, engine.cache)
        finding = DoctorFinding(checks=checkup.checks(), summary="This machine is ready.")
        broken, limited = (
            ", ".join(dict.fromkeys(each.subject for each in finding.checks if each.status == status))
            for status in ("broken", "limited")
        )
        if broken:
            finding.summary, finding.exit_status = f"This machine is not ready: {broken}.", MachineError.exit_status
        elif limited:
            finding.summary = f"This machine is ready, with limits: {limited}."
        return request.finish(finding, [], BugCriterion().verdict)
