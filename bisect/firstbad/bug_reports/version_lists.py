"""The versions in one post: in form fields, package lists, commands and prose."""

import re
from dataclasses import dataclass, field, replace

from firstbad.bug_reports import prose, version_mentions
from firstbad.bug_reports.packages import PYTHON, Vocabulary
from firstbad.bug_reports.prose import Sense, overall_sense
from firstbad.bug_reports.version_mentions import HASH, NAME, NUMBER, Mention, Weight, in_text

_LONGEST_LINE = 2000

_DECORATION = re.compile(r"^(?:[-*+•#>]++ |\d\. |[-+](?=\w[\w.-]*+==)|\[(?:pip3?|conda)\] |[├└│─]++ ?)++|\*\*|`")
_ASIDE = re.compile(r" ?\([^()]*\)")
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
class Listing:
    """Reads a post line by line, since a heading or a list's first rows explain what follows."""

    vocabulary: Vocabulary
    found: list[Mention] = field(default_factory=list)
    commits: dict[str, str] = field(default_factory=dict)
    _owners: list[str] | None = None
    """Whom the last label about versions names; None outside such a section."""
    _senses: list[Sense] = field(default_factory=list)
    _rows: list[Mention] = field(default_factory=list)
    _in_table: bool = False
    _fenced: bool = False
    _shown: str | None = None

    def read(self, text: str, fenced: bool) -> None:
        self._fenced = fenced
        for raw in text.split("\n"):
            line = _DECORATION.sub("", " ".join(raw[:_LONGEST_LINE].split()))
            if line.strip("-=|:+ ") and not _TRACE_LINE.match(line) and not re.match(r"\[[ xX]\]", line):
                self._read_line(line, raw.lstrip())
        self._end_rows()
        if fenced:
            self._senses = []

    def _read_line(self, line: str, raw: str) -> None:
        # In a nested dump, a bare `version:` is that of some part, such as a BLAS library.
        if line.startswith("version") and not self._shown and (self._fenced or self.found or self._rows):
            return
        is_output = self._fenced and not raw.startswith("#")
        has_number = bool(re.search(r"\d\.[\dx]", line))
        if found := self._field(line) or self._pins(line, raw) or self._under_label(line):
            self.found += found
            self._in_table = self._in_table or (self._fenced and "==" in line)
        elif rows := self._row(line):
            self._rows += rows
            found = rows
        elif has_number and (not is_output or len(line) < 100):
            found = self._prose(line, named_only=is_output)
            self.found += found
        self._commit(line, found)
        if not is_output or (not has_number and len(line) < 40):
            self._note_context(line, raw, found)

    def _note_context(self, line: str, raw: str, found: list[Mention]) -> None:
        label = _ASIDE.sub("", line)
        if match := re.fullmatch(rf"Name: ({NAME})", line):
            self._shown = self.vocabulary.distribution(match[1])
        elif re.match(r"\|? ?(?:Package|Name|Library)\b.{0,3} Version", line, re.I):
            self._in_table = True
        elif not found and not re.search(r"\d\.\d|: \S", label):
            is_label = len(label) < 80 and re.search(r"\b(?:versions?|environment)\b", label, re.I)
            self._owners = self._named_in(label) if is_label else None
            introduces = line.endswith(":") or raw.startswith(("#", "**", "|")) or len(line) < 40
            self._end_rows()
            self._senses = _column_senses(line) if introduces else []

    def _named_in(self, label: str) -> list[str]:
        """The packages that a label is about: none for "CUDA version", the project for "Version"."""
        words = re.findall(NAME, label)
        if known := list(dict.fromkeys(filter(None, map(self.vocabulary.recognise, words)))):
            return known
        plain = [word for word in words if not re.fullmatch(_FILLER, word, re.I)]
        if not plain:
            return [self._shown or self.vocabulary.subject or ""]
        name = self.vocabulary.distribution(plain[0]) if len(plain) == 1 and words[-1].lower() == "version" else None
        return [name] if name else []

    def _field(self, line: str) -> list[Mention]:
        """`Name version: 1.2`, as issue templates have it."""
        head, colon, tail = line.partition("):")
        match = _FIELD.fullmatch(_ASIDE.sub("", head + ")") + ":" + tail if colon else line)
        if not match or len(match["label"].split()) > 6:
            return []
        owners, value = self._named_in(match["label"]), match["value"]
        if len(owners) > 1 and _BARE.match(value):
            return list(version_mentions.unlabelled(value, owners))
        # TensorFlow's template asks for `git describe` and then the version.
        value = re.sub(r"^\S+-g[0-9a-f]{7,}\S* (?=\d)|^unknown ", "", value)
        found = list(in_text(value, self.vocabulary, owners[0])) if owners and owners[0] else []
        sense = overall_sense(match["label"]) or self._sense()
        return [replace(each, weight=Weight.FIELD, sense=each.sense or sense) for each in found]

    def _under_label(self, line: str) -> list[Mention]:
        if not self._owners or not _BARE.match(line):
            return []
        if len(self._owners) > 1 or re.search(r"\((?:default|main|tags)|\| packaged", line):
            found = list(version_mentions.unlabelled(line, self._owners))
        else:
            found = list(in_text(line.strip("'\""), self.vocabulary, self._owners[0] or None))
        return [replace(each, weight=Weight.FIELD, sense=each.sense or self._sense()) for each in found]

    def _pins(self, line: str, raw: str) -> list[Mention]:
        """`name==1.2` in a list or a command. In a sentence it is prose, and in code a comparison."""
        installed = line.startswith("Successfully installed") or ".whl" in line
        if not installed and "==" not in line:
            return []
        pins = _ARCHIVE.findall(line) if installed else _PIN.findall(line)
        remark = _PIN.sub("", line).strip(" \"',|\\+-")
        is_list = not remark or remark.startswith((";", "#", "--hash"))
        if not pins or not (is_list or installed or _INSTALL.search(line)):
            return []
        weight = Weight.LISTED if is_list else Weight.CLAIM
        sense = (None if installed else overall_sense(remark)) or self._sense()
        if re.match(r"[-+][A-Za-z]", raw):
            sense = "good" if raw[0] == "-" else "bad"
        senses = self._senses if len(pins) == len(self._senses) == 2 else [sense] * len(pins)
        return [
            Mention(name, number, weight, each)
            for (word, number), each in zip(pins, senses, strict=True)
            if (name := self.vocabulary.distribution(word))
        ]

    def _row(self, line: str) -> list[Mention]:
        """A row of `pip list`, `conda list`, `poetry show`, a table or a `name: version` dump."""
        match = _ROW.fullmatch(line)
        name = self.vocabulary.distribution(match["name"]) if match else None
        if not match or not name or name == "version":
            return []
        rest = match["rest"] or ""
        second = re.fullmatch(rf"[ |]+({NUMBER})[ |]*", rest)
        if second and len(self._senses) == 2:
            pairs = zip((match["number"], second[1]), self._senses, strict=True)
            return [Mention(name, number, Weight.LISTED, sense) for number, sense in pairs]
        is_native = name != PYTHON and re.match(r" (?:\w*_)?h[0-9a-f]{7}_\d", rest)
        is_prose = re.search(r"(?<!\w)\d+\.\d", rest) or (overall_sense(rest) and not self._rows and not self._fenced)
        if is_native or is_prose or re.match(r" (?:and|or|gives|outputs|prints|returns)\b", rest):
            return []
        return [Mention(name, match["number"], Weight.LISTED, self._sense())]

    def _end_rows(self) -> None:
        """`gamma: 0.99` looks like a row too, so an unknown name counts only in the company of packages."""
        known = sum(row.package in self.vocabulary.known for row in self._rows)
        full = [row for row in self._rows if row.version.count(".") > 1]
        is_list = self._in_table or (known > 1 and len(full) * 2 >= len(self._rows))
        vouched = len(full) > 2 or (len(self._rows) > 1 and known > 0) or self._owners is not None
        self.found += [
            row
            for row in self._rows
            if row.package in self.vocabulary.known or is_list or (vouched and row.version.count(".") == 2)
        ]
        self._rows, self._in_table = [], False

    def _prose(self, line: str, named_only: bool) -> list[Mention]:
        vocabulary = replace(self.vocabulary, subject=None) if named_only else self.vocabulary
        found = list(in_text(line, vocabulary))
        if self._owners is None:
            return found
        return [replace(each, weight=Weight.LISTED, sense=each.sense or self._sense()) for each in found]

    def _commit(self, line: str, found: list[Mention]) -> None:
        match = _COMMIT.search(line)
        if not match or _BLAME.search(line) or any(each.sense == "good" for each in found):
            return
        before = line[: match.start()]
        named = [name for word in re.findall(NAME, before) if (name := self.vocabulary.recognise(word))]
        in_section = self._owners is not None or re.match(r"(?:git )?commit|.{0,30}version", line, re.I)
        if not named and not in_section:
            return
        owner = named[-1] if named else next(iter(self._owners or []), self.vocabulary.subject)
        if owner and owner != PYTHON:
            self.commits.setdefault(owner, match[1])

    def _sense(self) -> Sense | None:
        return self._senses[0] if len(self._senses) == 1 else None


def _column_senses(label: str) -> list[Sense]:
    """One sense for a label such as "Works with:", two for the heads of a working and a broken column."""
    last = label.rpartition(". ")[2]
    both = prose.senses(last)
    if len(both) == 2 and both[0] != both[1] and len(last.split()) < 10:
        return both
    return list(filter(None, [overall_sense(last)]))
