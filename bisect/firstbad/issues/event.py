"""What set a workflow off, from the file that GitHub gives it."""

import os
import re
from pathlib import Path

from pydantic import BaseModel, ValidationError

from firstbad.issues.thread import SIZE_LIMIT, Author, Comment, Issue, Label
from firstbad.model.errors import InputError
from firstbad.textfiles import read_text

_REMEDY = "Give the file that GITHUB_EVENT_PATH names."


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
            raise InputError("The event names no repository.", f"{_REMEDY} Or set GITHUB_REPOSITORY.")
        return name


def read_event(path: Path) -> WorkflowEvent:
    try:
        return WorkflowEvent.model_validate_json(read_text(path, "event", 2 * SIZE_LIMIT))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "its text"
        raise InputError(f"{path} is not an event of GitHub's ({where}: {problem['msg']}).", _REMEDY) from None
