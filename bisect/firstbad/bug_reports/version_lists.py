"""Finds the versions in one post: in form fields, package lists, commands and prose."""

import re
from dataclasses import dataclass, field, replace

from firstbad.bug_reports import prose, version_mentions
from firstbad.bug_reports.packages import PYTHON, PackageWords
from firstbad.bug_reports.prose import Rating, overall_rating
from firstbad.bug_reports.version_mentions import HASH, NAME, NUMBER, Certainty, Mention, versions_in_text

_LONGEST_LINE = 2000

_DECORATION = re.compile(r"^(?:[-*+•#>]++ |\d\. |[-+](?=\w[\w.-]*+==)|\[(?:pip3?|conda)\] |[├└│─]++ ?)++|\*\*|`")
_PARENTHESES = re.compile(r" ?\([^()]*\)")
_PIN = re.compile(rf"(?<![\w.-])({NAME})(?:\[[\w, -]*\])? ?===? ?({NUMBER})(?![\w])")
_INSTALL = re.compile(r"\b(?:pip3?|pipx|conda|uvx?|poetry|pdm)\b.{0,60}\b(?:install|add|run)\b|--with\b")
_ARCHIVE = re.compile(rf"(?<![\w.-])([A-Za-z][\w-]{{0,60}}?)-({NUMBER})(?= |$|-(?:cp|py)\d)")
_ROW = re.compile(
    rf"\|? ?(?P<name>{NAME})(?: ?[:|=] ?| - | (?:\(!\) )?|-)v?"
    rf"(?P<number>{NUMBER})(?P<rest>(?:[ ,.]|=(?=py)).*)?"
)
_FIELD = re.compile(r"(?P<label>[^:]{0,120}?\bversions?\b[^:\d]{0,60}?) ?(?::|\||=| - |\?) ?(?P<value>.*)", re.I)
_BARE = re.compile(rf"[(\['\"]{{0,2}}(?:[vV]|(?i:version):? )?{NUMBER}")
_COMMIT = re.compile(
    rf"(?:(?i:\b(?:commit|revision|rev|sha|hash|master|main))\W{{1,4}}|@ ?|\+g?(?:it)?\.?|\d-g|^)({HASH})"
)
_BLAME = re.compile(r"\b(?:fix|introduc|bisect|caus|since|blame|culprit|after|before)", re.I)
_FILLER = (
    r"versions?|environment|dependencies|info\w*|installed|in|use|used|affected|your|the|of|and|package|library"
    r"|what|which|are|you|using|last|first|known|good|bad|working|broken|current|previous|my|details|system"
)
_TRACE_LINE = re.compile(r'File "|\w{0,80}(?:Error|Warning|Exception): |Requirement already|Collecting ')


@dataclass
class PostVersions:
    """Collects a post's versions line by line, since a heading or a list's first rows explain what follows."""

    vocabulary: PackageWords
    found: list[Mention] = field(default_factory=list)
    commits: dict[str, str] = field(default_factory=dict)
    _owners: list[str] | None = None  # the packages that the last "version" heading names; None outside its section
    _ratings: list[Rating] = field(default_factory=list)  # what the last heading says of each column
    _rows: list[Mention] = field(default_factory=list)
    _in_table: bool = False
    _fenced: bool = False
    _pip_show_name: str | None = None  # the package in the last "Name:" line of `pip show`

    def read(self, text: str, fenced: bool) -> None:
        self._fenced = fenced
        for raw in text.split("\n"):
            line = _DECORATION.sub("", " ".join(raw[:_LONGEST_LINE].split()))
            if line.strip("-=|:+ ") and not _TRACE_LINE.match(line) and not re.match(r"\[[ xX]\]", line):
                self._read_line(line, raw.lstrip())
        self._end_rows()
        if fenced:
            self._ratings = []

    def _read_line(self, line: str, raw: str) -> None:
        # In a nested dump, a bare `version:` is that of some part, such as a BLAS library.
        if line.startswith("version") and not self._pip_show_name and (self._fenced or self.found or self._rows):
            return
        is_output = self._fenced and not raw.startswith("#")
        has_number = bool(re.search(r"\d\.[\dx]", line))
        if (
            found := self._versions_in_field(line)
            or self._versions_in_pins(line, raw)
            or self._versions_under_label(line)
        ):
            self.found += found
            self._in_table = self._in_table or (self._fenced and "==" in line)
        elif rows := self._versions_in_row(line):
            self._rows += rows
            found = rows
        elif has_number and (not is_output or len(line) < 100):
            found = self._versions_in_prose(line, named_only=is_output)
            self.found += found
        self._record_commit(line, found)
        if not is_output or (not has_number and len(line) < 40):
            self._remember_heading(line, raw, found)

    def _remember_heading(self, line: str, raw: str, found: list[Mention]) -> None:
        """Remember a heading, table header or `pip show` name that explains the lines after it."""
        label = _PARENTHESES.sub("", line)
        if match := re.fullmatch(rf"Name: ({NAME})", line):
            self._pip_show_name = self.vocabulary.distribution(match[1])
        elif re.match(r"\|? ?(?:Package|Name|Library)\b.{0,3} Version", line, re.I):
            self._in_table = True
        elif not found and not re.search(r"\d\.\d|: \S", label):
            is_label = len(label) < 80 and re.search(r"\b(?:versions?|environment)\b", label, re.I)
            self._owners = self._packages_in_label(label) if is_label else None
            introduces = line.endswith(":") or raw.startswith(("#", "**", "|")) or (len(line) < 40 and line[-1] != ".")
            self._end_rows()
            self._ratings = _column_ratings(line) if introduces else []

    def _packages_in_label(self, label: str) -> list[str]:
        """Return the packages that a label is about: none for "CUDA version", the project for "Version"."""
        words = re.findall(NAME, label)
        if known := list(dict.fromkeys(filter(None, map(self.vocabulary.known_package, words)))):
            return known
        plain = [word for word in words if not re.fullmatch(_FILLER, word, re.I)]
        if not plain:
            return [self._pip_show_name or self.vocabulary.subject or ""]
        name = self.vocabulary.distribution(plain[0]) if len(plain) == 1 and words[-1].lower() == "version" else None
        return [name] if name else []

    def _versions_in_field(self, line: str) -> list[Mention]:
        """Return the versions in a field of an issue template, such as `Name version: 1.2`."""
        head, colon, tail = line.partition("):")
        match = _FIELD.fullmatch(_PARENTHESES.sub("", head + ")") + ":" + tail if colon else line)
        if not match or len(match["label"].split()) > 6:
            return []
        owners, value = self._packages_in_label(match["label"]), match["value"]
        if len(owners) > 1 and _BARE.match(value):
            return list(version_mentions.match_numbers_to_packages(value, owners))
        # TensorFlow's template asks for `git describe` and then the version.
        value = re.sub(r"^\S+-g[0-9a-f]{7,}\S* (?=\d)|^unknown ", "", value)
        found = list(versions_in_text(value, self.vocabulary, owners[0])) if owners and owners[0] else []
        rating = overall_rating(match["label"]) or self._heading_rating()
        return [replace(each, weight=Certainty.FIELD, rating=each.rating or rating) for each in found]

    def _versions_under_label(self, line: str) -> list[Mention]:
        """Return the versions in a line of bare numbers, which belong to the packages in the heading above."""
        if not self._owners or not _BARE.match(line):
            return []
        if len(self._owners) > 1 or re.search(r"\((?:default|main|tags)|\| packaged", line):
            found = list(version_mentions.match_numbers_to_packages(line, self._owners))
        else:
            found = list(versions_in_text(line.strip("'\""), self.vocabulary, self._owners[0] or None))
        return [replace(each, weight=Certainty.FIELD, rating=each.rating or self._heading_rating()) for each in found]

    def _versions_in_pins(self, line: str, raw: str) -> list[Mention]:
        """Return the versions in `name==1.2` within a list or an install command, but not in prose or code."""
        installed = line.startswith("Successfully installed") or ".whl" in line
        if not installed and "==" not in line:
            return []
        pins = _ARCHIVE.findall(line) if installed else _PIN.findall(line)
        rest = _PIN.sub("", line).strip(" \"',|\\+-")
        is_list = not rest or rest.startswith((";", "#", "--hash"))
        if not pins or not (is_list or installed or _INSTALL.search(line)):
            return []
        weight = Certainty.LISTED if is_list else Certainty.CLAIM
        rating = (None if installed else overall_rating(rest)) or self._heading_rating()
        if re.match(r"[-+][A-Za-z]", raw):
            rating = "good" if raw[0] == "-" else "bad"
        ratings = self._ratings if len(pins) == len(self._ratings) == 2 else [rating] * len(pins)
        return [
            Mention(name, number, weight, each)
            for (word, number), each in zip(pins, ratings, strict=True)
            if (name := self.vocabulary.distribution(word))
        ]

    def _versions_in_row(self, line: str) -> list[Mention]:
        """Return the versions in a row of `pip list`, `conda list`, `poetry show`, a table or `name: version`."""
        match = _ROW.fullmatch(line)
        name = self.vocabulary.distribution(match["name"]) if match else None
        if not match or not name or name == "version":
            return []
        rest = match["rest"] or ""
        second = re.fullmatch(rf"[ |]+({NUMBER})[ |]*", rest)
        if second and len(self._ratings) == 2:
            pairs = zip((match["number"], second[1]), self._ratings, strict=True)
            return [Mention(name, number, Certainty.LISTED, rating) for number, rating in pairs]
        is_native = name != PYTHON and re.match(r" (?:\w*_)?h[0-9a-f]{7}_\d", rest)
        is_prose = re.search(r"(?<!\w)\d+\.\d", rest) or (overall_rating(rest) and not self._rows and not self._fenced)
        if is_native or is_prose or re.match(r" (?:and|or|gives|outputs|prints|returns)\b", rest):
            return []
        return [Mention(name, match["number"], Certainty.LISTED, self._heading_rating())]

    def _end_rows(self) -> None:
        """Finish a list of rows. An unknown name counts only among packages, as `gamma: 0.99` looks like a row too."""
        known = sum(row.package in self.vocabulary.known for row in self._rows)
        full = [row for row in self._rows if row.version.count(".") > 1]
        is_list = self._in_table or (known > 1 and len(full) * 2 >= len(self._rows))
        is_plausible_list = len(full) > 2 or (len(self._rows) > 1 and known > 0) or self._owners is not None
        self.found += [
            row
            for row in self._rows
            if row.package in self.vocabulary.known or is_list or (is_plausible_list and row.version.count(".") == 2)
        ]
        self._rows, self._in_table = [], False

    def _versions_in_prose(self, line: str, named_only: bool) -> list[Mention]:
        """Return the versions in a sentence. With `named_only`, a number needs its package's name beside it."""
        vocabulary = replace(self.vocabulary, subject=None) if named_only else self.vocabulary
        found = list(versions_in_text(line, vocabulary))
        if self._owners is None:
            return found
        return [replace(each, weight=Certainty.LISTED, rating=each.rating or self._heading_rating()) for each in found]

    def _record_commit(self, line: str, found: list[Mention]) -> None:
        """Record a commit hash that the line gives as installed, but not one that it blames or calls a fix."""
        match = _COMMIT.search(line)
        if not match or _BLAME.search(line) or any(each.rating == "good" for each in found):
            return
        before = line[: match.start()]
        named = [name for word in re.findall(NAME, before) if (name := self.vocabulary.known_package(word))]
        in_section = self._owners is not None or re.match(r"(?:git )?commit|.{0,30}version", line, re.I)
        if not named and not in_section:
            return
        owner = named[-1] if named else next(iter(self._owners or []), self.vocabulary.subject)
        if owner and owner != PYTHON:
            self.commits.setdefault(owner, match[1])

    def _heading_rating(self) -> Rating | None:
        return self._ratings[0] if len(self._ratings) == 1 else None


def _column_ratings(label: str) -> list[Rating]:
    """Return one rating for a label such as "Works with:", or two for a working and a broken column."""
    last = label.rpartition(". ")[2]
    both = prose.ratings_in(last)
    if len(both) == 2 and both[0] != both[1] and len(last.split()) < 10:
        return both
    return list(filter(None, [overall_rating(last)]))
