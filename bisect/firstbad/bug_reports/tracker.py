"""Reads one GitHub repository's issues and permissions, and writes our comments and labels. It never closes one."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self, TypeVar, get_args
from urllib.parse import quote

import requests
from pydantic import BaseModel, TypeAdapter, ValidationError

from firstbad.bug_reports import github
from firstbad.bug_reports.thread import MARKER, SIZE_LIMIT, Author, Comment, Issue, Label
from firstbad.index.http import Retry, with_retries
from firstbad.model.errors import InputError, MachineError
from firstbad.model.records import IssueStatus
from firstbad.textfiles import read_text

_EVENT_HINT = "Give the file that GITHUB_EVENT_PATH names."
BOT = "github-actions[bot]"
BROKEN_STATUSES = ("regression", "still-broken")
_SAFE_VALUE = re.compile(r"[\w.!+-]{1,60}", re.ASCII)
_LONGEST_WAIT = 300.0  # seconds, for a rate limit; giving up would lose the result of the job
_BETWEEN_WRITES = 1.0
_MAY_ASK = ("admin", "maintain", "write", "triage")

T = TypeVar("T")


class Repository(BaseModel):
    full_name: str = ""


class WorkflowEvent(BaseModel):
    action: str = ""
    issue: Issue | None = None  # None on a schedule
    comment: Comment | None = None
    label: Label | None = None
    sender: Author | None = None
    repository: Repository | None = None

    @property
    def repository_name(self) -> str:
        name = (self.repository and self.repository.full_name) or os.environ.get("GITHUB_REPOSITORY", "")
        if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+", name, re.ASCII):
            raise InputError("The event names no repository.", f"{_EVENT_HINT} Or set GITHUB_REPOSITORY.")
        return name


def read_event(path: Path) -> WorkflowEvent:
    try:
        return WorkflowEvent.model_validate_json(read_text(path, "event", 2 * SIZE_LIMIT))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "its text"
        raise InputError(f"{path} is not an event from GitHub ({where}: {problem['msg']}).", _EVENT_HINT) from None


LABELS = {status: f"firstbad: {status}" for status in get_args(IssueStatus) if status != "inconclusive"}


class HiddenHeader(NamedTuple):
    """The hidden first line of our comment, which records what was found for which release."""

    status: str = ""
    newest: str = ""  # the release that was checked
    was: str = ""  # the status before a new release changed it

    @classmethod
    def read(cls, body: str | None) -> Self:
        fields = dict(re.findall(r"(\w+)=(\S+)", (body or "").partition("-->")[0]))
        return cls(*(fields.get(name, "") for name in cls._fields))

    def __str__(self) -> str:
        """Write the HTML comment. The values come from a finding, so any that could end it early are dropped."""
        safe = {
            name: value for name, value in self._asdict().items() if _SAFE_VALUE.fullmatch(value) and "--" not in value
        }
        return " ".join([MARKER, "format=1", *(f"{name}={value}" for name, value in safe.items()), "-->"])


class WriteRefused(Exception):
    """GitHub refused a write: the thread is locked or gone, or the token may not write."""

    def __init__(self, status: int) -> None:
        self.status = status


class _Permission(BaseModel):
    permission: str = ""
    role_name: str = ""  # `permission` does not distinguish the triage role from read access


class Tracker:
    """A client for one repository's issues. `login` is the account that the token belongs to."""

    def __init__(self, session: requests.Session, repository: str, login: str) -> None:
        self._session = session
        self._base = f"{github.workflow_api_url()}/repos/{repository}"
        self._login = login
        self._last_write = -_BETWEEN_WRITES

    def has_triage_access(self, login: str) -> bool:
        """Whether `login` has triage or write access. An event's `author_association` does not prove that."""
        path = f"/collaborators/{quote(login, safe='')}/permission"
        try:
            found = self._read(path, _Permission)
        except github.NotAccessible as error:
            if error.status in (404, 410):  # the account is gone
                return False
            raise MachineError(
                f"GitHub answered {error.status} when asked whether {login} may start firstbad.",
                "Give this job a valid token that may read the repository's collaborators.",
            ) from None
        return found.permission in _MAY_ASK or found.role_name in _MAY_ASK

    def issue(self, number: int) -> Issue:
        return self._read(f"/issues/{number}", Issue)

    def open_issues(self, label: str) -> list[Issue]:
        found = self._read_all_pages(f"/issues?state=open&labels={quote(label)}&per_page=100", list[Issue])
        return [issue for issue in found if not issue.pull_request]

    def comments(self, number: int) -> list[Comment]:
        return self._read_all_pages(f"/issues/{number}/comments?per_page=100", list[Comment])

    def own_comment(self, comments: list[Comment]) -> Comment | None:
        """Return our own comment, if there is one. The author is checked, because anyone can paste the marker."""
        ours = (each for each in comments if each.author and each.author.login == self._login)
        return next((each for each in ours if (each.body or "").startswith(MARKER)), None)

    def create_comment(self, number: int, body: str) -> None:
        """Post a comment. A request that got no reply may have succeeded, so each retry first checks for it."""
        has_tried = False

        def once() -> None:
            nonlocal has_tried
            if not (has_tried and self.own_comment(self.comments(number))):
                has_tried = True
                self._send("POST", f"/issues/{number}/comments", {"body": body})

        with_retries(once, threading.Event(), _LONGEST_WAIT)

    def update_comment(self, comment: Comment, body: str) -> None:
        self._write("PATCH", f"/issues/comments/{int(comment.id)}", {"body": body})

    def add_label(self, number: int, label: str) -> None:
        self._write("POST", f"/issues/{number}/labels", {"labels": [label]})

    def remove_label(self, number: int, label: str) -> None:
        try:
            self._write("DELETE", f"/issues/{number}/labels/{quote(label, safe='')}", None)
        except WriteRefused as error:
            if error.status != 404:  # someone else has already removed it
                raise

    def _write(self, method: str, path: str, data: object) -> None:
        with_retries(lambda: self._send(method, path, data), threading.Event(), _LONGEST_WAIT)

    def _send(self, method: str, path: str, data: object) -> None:
        time.sleep(max(0, self._last_write + _BETWEEN_WRITES - time.monotonic()))
        try:
            status = github.send_once(self._session, self._base + path, method, data).response.status_code
        except Retry as retry:
            raise Retry(retry.error, max(retry.pause, _BETWEEN_WRITES)) from None
        finally:
            self._last_write = time.monotonic()
        if status >= 300:
            raise WriteRefused(status)

    def _read(self, path: str, kind: type[T]) -> T:
        with _expecting_github_json():
            return TypeAdapter(kind).validate_json(github.get(self._session, self._base + path, _LONGEST_WAIT).body)

    def _read_all_pages(self, path: str, kind: type[list[T]]) -> list[T]:
        pages = github.pages(self._session, self._base + path, _LONGEST_WAIT)
        with _expecting_github_json():
            return [item for page in pages for item in TypeAdapter(kind).validate_json(page)]


@contextmanager
def open_tracker(repository: str, login: str) -> Iterator[Tracker]:
    if not github.token_for(github.workflow_api_url()):
        raise InputError("No GitHub token is set.", "Set GITHUB_TOKEN.")
    with requests.Session() as session:
        yield Tracker(session, repository, login)


@contextmanager
def _expecting_github_json() -> Iterator[None]:
    try:
        yield
    except ValidationError:
        raise MachineError("The issue tracker did not answer as GitHub's API does.", "Check GITHUB_API_URL.") from None
