"""Writes the index pages that the relay serves. A page can list thousands of files, so each is written only once."""

import html
import re
from datetime import date
from functools import cached_property
from urllib.parse import quote

from pydantic_core import to_json

from firstbad.index.catalogue import group_into_releases
from firstbad.index.pages import Entry, url_to_path
from firstbad.model.build import Release, releases_available_on
from firstbad.model.record import digest


class ServedPage:
    """A project's files as an installer should see them, with URLs that point to the relay."""

    def __init__(self, project: str, entries: list[Entry]) -> None:
        self.entries = entries
        self._project = project
        self._yanked: dict[date | None, frozenset[str]] = {}
        self._bodies: dict[tuple[frozenset[str], bool], bytes] = {}

    def is_newer_than(self, day: date) -> bool:
        """Whether the project has files, and all of them were uploaded after `day`."""
        times = (each.upload_time for each in self.entries)
        return bool(self.entries) and all(time is not None and time.date() > day for time in times)

    def body(self, day: date | None, as_json: bool) -> bytes:
        """Return the page as JSON or HTML. Releases that were not yet yanked on `day` are shown as not yanked."""
        if day not in self._yanked:
            self._yanked[day] = self._yanked_on(day)
        yanked = self._yanked[day]
        if (yanked, as_json) not in self._bodies:
            self._bodies[yanked, as_json] = self._json(yanked) if as_json else self._html(yanked)
        return self._bodies[yanked, as_json]

    def _yanked_on(self, day: date | None) -> frozenset[str]:
        if not day or not self._yanked_today:
            return self._yanked_today
        available = releases_available_on(day, self._releases)
        return self._yanked_today - {file.filename for each in available if each.yanked for file in each.files}

    @cached_property
    def _yanked_today(self) -> frozenset[str]:
        return frozenset(each.filename for each in self.entries if each.is_yanked)

    @cached_property
    def _releases(self) -> list[Release]:
        return group_into_releases(self.entries, self._project)

    @cached_property
    def _urls(self) -> list[str]:
        return [f"/files/{self._project}/{_content_tag(each)}/{quote(each.filename)}" for each in self.entries]

    def _json(self, yanked: frozenset[str]) -> bytes:
        files = []
        for entry, url in zip(self.entries, self._urls, strict=True):
            optional = {"size": entry.size, "requires-python": entry.requires_python, "upload-time": entry.upload_time}
            files.append(
                {
                    "filename": entry.filename,
                    "url": url,
                    "hashes": entry.hashes,
                    "yanked": entry.filename in yanked,
                    "core-metadata": bool(entry.core_metadata),
                    **{key: value for key, value in optional.items() if value is not None},
                }
            )
        return to_json({"meta": {"api-version": "1.0"}, "name": self._project, "files": files})

    def _html(self, yanked: frozenset[str]) -> bytes:
        pairs = zip(self.entries, self._urls, strict=True)
        return "\n".join(_html_link(entry, url, entry.filename in yanked) for entry, url in pairs).encode()


class ServedPages:
    """Keeps each project's page for as long as the index's list of its files is the same object."""

    def __init__(self) -> None:
        self._pages: dict[str, ServedPage] = {}

    def get(self, project: str, entries: list[Entry]) -> ServedPage:
        page = self._pages.get(project)
        if page is None or page.entries is not entries:
            page = self._pages[project] = ServedPage(project, entries)
        return page


def _content_tag(entry: Entry) -> str:
    """Return a URL segment that changes when a file is replaced, so that an installer does not use its old copy."""
    if "sha256" not in entry.hashes and entry.url.startswith("file:") and url_to_path(entry.url).exists():
        return digest(url_to_path(entry.url).stat().st_mtime_ns)
    return re.sub(r"\W", "", entry.hashes.get("sha256", ""))[:16] or "unhashed"


def _html_link(entry: Entry, url: str, is_yanked: bool) -> str:
    fragment = f"#sha256={entry.hashes['sha256']}" if "sha256" in entry.hashes else ""
    python = f' data-requires-python="{html.escape(entry.requires_python)}"' if entry.requires_python else ""
    yanked = ' data-yanked=""' if is_yanked else ""
    return f'<a href="{html.escape(url + fragment)}"{python}{yanked}>{html.escape(entry.filename)}</a>'
