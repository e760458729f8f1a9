"""One round of porting: all that one failure calls for, so that a build takes as few runs as can be."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from firstbad.model.ports import Spelling, WordRule
from firstbad.model.profile import Profiles
from firstbad.model.records import Absence, Rewrite
from firstbad.model.run import Run
from firstbad.model.script import Port, Script
from firstbad.porting import notices
from firstbad.porting import surface as renames
from firstbad.porting.adapting import adapted
from firstbad.porting.moves import Move
from firstbad.porting.needs_port import applicable, gone_by_its_error
from firstbad.porting.rebinding import Rebinder
from firstbad.porting.respelling import Respelling, respelt
from firstbad.porting.target import Target
from firstbad.porting.uses import Uses

MovesAmong = Callable[[list[str]], dict[str, Move | None]]

_BY_NOTICE = "the build's deprecation notice says so"
_NO_MEMBER = re.compile(r"(?:type object )?'(\w+)' (?:object )?has no attribute '(\w+)'")
_RUN_MODULE = re.compile(r"""\b(?:run|import)_module\(\s*["']([\w.]+)["']""")


class Round:
    def __init__(self, run: Run, target: Target, profiles: Profiles) -> None:
        self._run = run
        self._target = target
        self._profiles = profiles
        self._active = [each for each in profiles.active(run.ran_in.pins) if each.name in target.versions]
        rules = [rule for each in self._active for rule in applicable(each.ports.names, run, target.versions)]
        self._own = [rule for rule in rules if not rule.when]
        self._foreign = [rule for rule in rules if rule.when]
        self._message = run.failure.message
        self._script = run.spec.script
        self._rewrites: list[Rewrite] = []
        self._absences: dict[str, Absence] = {}

    def port(self) -> Script | Absence | None:
        failed = self._script
        self._follow_the_notice()
        self._respell(self._by_profiles())
        self._rebind(self._by_version)
        self._rebind(self._of_missing_names)
        self._respell(self._of_missing_member())
        self._respell(self._of_named_modules())
        if absence := self._fatal_absence():
            return absence
        self._adapt()
        if self._script.text == failed.text:
            return None
        rewrites = tuple({(each.old, each.new): each for each in (*failed.ported_by, *self._rewrites)}.values())
        rounds = failed.port.rounds + 1 if failed.port else 1
        return replace(self._script, port=Port(failed.unported, self._run.build.label, rounds, rewrites))

    def _fatal_absence(self) -> Absence | None:
        """One that the failure is about. Any other may lie in code that never runs."""
        if feature := gone_by_its_error(self._run, self._profiles):
            return Absence(name=feature, kind="removed")
        still_used = {each.imported for each in Uses(self._script.text).bindings}
        still_used |= {use.name for use in Uses(self._script.text).uses}
        words = set(re.findall(r"\w+", self._message))
        for name, absence in sorted(self._absences.items(), key=lambda item: -len(item[1].name)):
            assert self._target.surface
            is_imported = name in still_used or f'"{name}"' in self._script.text or name == self._missing_member
            if is_imported and self._target.surface.look_up(name).rest[0] in words:
                return absence
        return None

    def _follow_the_notice(self) -> None:
        notice = notices.raised_in(self._message)
        if not notice:
            return
        if spellings := notices.spellings_of(notice):
            self._respell([Respelling(spellings[0], spellings[1:], _BY_NOTICE)])
        if not self._rewrites:
            self._rebind(lambda names: self._by_notice(notice, names))

    def _by_notice(self, notice: notices.Notice, names: list[str]) -> dict[str, Move | None]:
        """Either side may leave out the start of its dotted name."""
        old, new, surface = notices.dotted_name(notice.old), notices.dotted_name(notice.new), self._target.surface
        moves: dict[str, Move | None] = {}
        for name in names if old and new and surface else ():
            assert surface
            if found := re.search(rf"(?:^|\.){re.escape(old or '')}(?=\.|$)", name):
                top, rest = name.partition(".")[0], name[found.end() :]
                places = (f"{new}{rest}", f"{top}.{new}{rest}")
                if successor := next((each for each in places if surface.look_up(each).is_there), None):
                    moves[name] = Move(successor, _BY_NOTICE)
        return moves

    def _by_profiles(self) -> Iterator[Respelling]:
        """Rules are listed oldest first, and are undone newest first."""
        for profile in self._active:
            version = self._target.versions[profile.name]
            rules = applicable(profile.ports.words, self._run, self._target.versions)
            for rule in (each for each in reversed(rules) if each.is_yet_to_come(version)):
                values = {new: old for old, new in rule.values.items()}
                yield from _respellings(rule, rule.new, rule.old, values)
            for rule in (each for each in rules if each.is_due(version)):
                yield from _respellings(rule, rule.old, rule.new, rule.values)

    def _by_version(self, names: list[str]) -> dict[str, Move | None]:
        """For the names of other packages, which the build's files say nothing of."""
        moves: dict[str, Move | None] = {}
        for rule in self._foreign:
            renamed = {name: renames.renamed(name, rule.old, rule.new) for name in names}
            moves |= {name: Move(new, rule.why or "renamed") for name, new in renamed.items() if new}
        return moves

    def _of_missing_names(self, names: list[str]) -> dict[str, Move | None]:
        missing = [name for name in names if self._target.lacks(name)]
        return {name: self._successor(name) for name in missing}

    def _successor(self, name: str) -> Move | None:
        found = self._target.by_profile(name, self._own) or self._target.by_history(name, self._own)
        if isinstance(found, Absence):
            self._absences[name] = found
            return None
        return found

    @property
    def _missing_member(self) -> str | None:
        """Of an object whose class the script names."""
        found, surface = _NO_MEMBER.match(self._message), self._target.surface
        if not found or not surface:
            return None
        for use in Uses(self._script.text).uses:
            owner = surface.look_up(use.name)
            if owner.definition and owner.definition.kind == "class" and owner.definition.name == found[1]:
                member = ".".join([*owner.found, found[2]])
                return member if self._target.lacks(member) else None
        return None

    def _of_missing_member(self) -> Iterator[Respelling]:
        member = self._missing_member
        if member and re.search(rf"\.{member.rpartition('.')[2]}\b", self._script.text):
            move = self._successor(member)
            (owner, _, old), (_, _, new) = member.rpartition("."), (move.new if move else "").rpartition(".")
            if move and self._target.surface and self._target.surface.look_up(f"{owner}.{new}").is_there:
                yield Respelling(Spelling(attribute=old), [Spelling(attribute=new)], move.why)

    def _of_named_modules(self) -> Iterator[Respelling]:
        for module in _RUN_MODULE.findall(self._script.text):
            if self._target.lacks(module) and (move := self._successor(module)):
                yield Respelling(Spelling(key=module), [Spelling(key=move.new)], move.why)

    def _rebind(self, moves_among: MovesAmong) -> None:
        uses = Uses(self._script.text)
        imported = [each.imported for each in uses.bindings if not each.is_optional]
        names = list(dict.fromkeys([*imported, *(use.name for use in uses.uses if not use.binding.is_optional)]))
        rebinder = Rebinder(uses, moves_among(names), self._target.modules_in)
        self._change(uses.module.visit(rebinder).code, rebinder.rewrites)

    def _respell(self, changes: Iterable[Respelling]) -> None:
        for change in changes:
            new = ".".join(map(str, change.new))
            self._change(respelt(self._script.text, change), [Rewrite(old=str(change.old), new=new, why=change.why)])

    def _adapt(self) -> None:
        for profile in self._active:
            for adapter in applicable(profile.ports.adapters, self._run, self._target.versions):
                before, self._script = self._script, adapted(self._script, adapter)
                if self._script is not before:
                    self._rewrites.append(Rewrite(new=f"{adapter.name}(...)", why=adapter.why))

    def _change(self, text: str, rewrites: list[Rewrite]) -> None:
        if text != self._script.text:
            self._script = self._script.rewritten(text)
            self._rewrites += rewrites


def _respellings(rule: WordRule, old: list[str], new: list[str], values: dict[str, str]) -> Iterator[Respelling]:
    successors = [Spelling.parse(each) for each in new]
    return (Respelling(Spelling.parse(each), successors, rule.why or "renamed", values) for each in old)
