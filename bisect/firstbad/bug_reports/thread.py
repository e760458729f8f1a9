"""Turns GitHub's JSON for an issue, from the REST API or the `gh` command, into the text of the thread."""

import json
import re

from pydantic import AliasChoices, BaseModel, Field, ValidationError, field_validator

from firstbad.model.errors import InputError

SIZE_LIMIT = 5 * 2**20
TRIGGER = "firstbad"  # the label, and after a slash the comment, that asks for an answer
MARKER = "<!-- firstbad"  # begins our own comments, whose script and traceback are not the reporter's

_SAVE_AGAIN = "Save it with `gh issue view NUMBER --json title,body,comments,url,createdAt`."
_REPOSITORY = re.compile(r"/([\w.-]{1,100})/([\w.-]{1,100})/(?:issues|pulls?)/\d+$")
_JSON_START = re.compile(r'\s*+(?:```\w*+\s*+|//.*+\s*+)?(?P<value>(?:\[\s*+)*+\{\s*+(?:"|//))')


def is_slash_command(comment: str) -> bool:
    return comment.lower().split()[:1] == [f"/{TRIGGER}"]


def too_large_error() -> InputError:
    return InputError(
        f"The report is larger than {SIZE_LIMIT // 2**20} MB.",
        "Save its script, versions and traceback in a smaller file.",
    )


class Author(BaseModel):
    login: str = ""

    @property
    def name(self) -> str:
        return re.sub(r"[^\w\[\]-]", "", self.login)[:50]


class Label(BaseModel):
    name: str = ""


class Comment(BaseModel):
    id: int | str = 0  # `gh` gives a string
    body: str | None = None
    author: Author | None = Field(None, validation_alias=AliasChoices("user", "author"))

    def text(self) -> str:
        return f"{(self.author and self.author.name) or 'ghost'} commented\n\n{self.body or ''}"


class Issue(BaseModel):
    title: str
    body: str | None = None
    number: int = 0
    author: Author | None = Field(None, validation_alias=AliasChoices("user", "author"))
    url: str = Field("", validation_alias=AliasChoices("html_url", "url"))
    created: str = Field("", validation_alias=AliasChoices("created_at", "createdAt", "created"))
    comments: list[Comment] = []
    labels: list[Label | str] = Field([], exclude=True)
    locked: bool = Field(False, exclude=True)
    state: str = Field("open", exclude=True)
    pull_request: object = Field(None, exclude=True)

    @field_validator("comments", mode="before")
    @classmethod
    def _ignore_count(cls, value: object) -> object:
        # The REST API gives the number of comments where `gh` gives the comments.
        return value if isinstance(value, list) else []

    @property
    def label_names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.labels]

    def text(self) -> str:
        """Return the thread as text, laid out as on its web page so that one parser reads both."""
        repository = _REPOSITORY.search(self.url)
        parts = [
            " / ".join(repository.groups()) if repository else "",
            f"# {' '.join(self.title.split()) or 'Untitled'}" + (f" #{self.number}" if self.number else ""),
            f"<!-- filed {day[0]} -->" if (day := re.match(r"[\d-]{10}", self.created)) else "",
            f"<!-- by {self.author.name} -->" if self.author and self.comments else "",
            self.body or "",
            *(comment.text() for comment in self.comments if not (comment.body or "").startswith(MARKER)),
        ]
        return "\n\n".join(filter(None, parts)).replace("\r\n", "\n") + "\n"


def issue_number_in(text: str) -> int | None:
    """Return the issue number in text that `Issue.text` wrote, if it has one."""
    found = re.match(r"(?:.*\n\n)?# .* #(\d{1,12})\n", text)
    return int(found[1]) if found else None


def unpack_json(text: str) -> str:
    """If `text` is the JSON of an issue and perhaps its comments, return the thread. Otherwise return `text`."""
    start = _JSON_START.match(text)
    if not start or (start.start("value") and not _has_issue_keys(text)):
        return text
    try:
        first, *rest = _json_objects(text.rstrip().removesuffix("```"), start.start("value"))
    except (ValueError, RecursionError) as error:
        if not _has_issue_keys(text):
            return text
        raise InputError(f"The report's JSON is damaged: {error}.", _SAVE_AGAIN) from None
    try:
        issue = Issue.model_validate(first)
        issue.comments += [Comment.model_validate(comment) for comment in rest]
    except ValidationError:
        raise InputError("The report is JSON, but not that of a GitHub issue.", _SAVE_AGAIN) from None
    return issue.text()


def _has_issue_keys(text: str) -> bool:
    return '"title"' in text and '"body"' in text


def _json_objects(text: str, end: int) -> list[object]:
    """Parse JSON documents that follow one another from offset `end`, as in paged output. Lists are flattened."""
    decoder, non_space = json.JSONDecoder(), re.compile(r"\S")
    objects: list[object] = []
    while start := non_space.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        objects += value if isinstance(value, list) else [value]
    return objects
