"""Makes all the changes that one failure calls for at once, so that a port takes as few runs as possible."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from firstbad.model.ports import ScriptWord, WordRule
from firstbad.model.profile import Profiles
from firstbad.model.records import MissingName, Rewrite
from firstbad.model.run import Run
from firstbad.model.script import Port, Script
from firstbad.porting import notices
from firstbad.porting.adapters import add_adapter
from firstbad.porting.import_changes import ImportRewriter
from firstbad.porting.moves import Move
from firstbad.porting.needs_port import applicable_rules, removed_feature
from firstbad.porting.target import TargetBuild
from firstbad.porting.uses import Uses
from firstbad.porting.wheel_api import find_by_rules, rename_prefix
from firstbad.porting.word_changes import WordChange, replace_word

_BY_NOTICE = "the build's deprecation notice says to use it"
_NO_MEMBER = re.compile(r"(?:type object )?'(\w+)' (?:object )?has no attribute '(\w+)'")
_RUN_MODULE = re.compile(r"""\b(?:run|import)_module\(\s*["']([\w.]+)["']""")


class ScriptRewriter:
    """Rewrites the script of one failed run for the build on which it failed."""

    def __init__(self, run: Run, target: TargetBuild, profiles: Profiles) -> None:
        self._run = run
        self._target = target
        self._profiles = profiles
        self._active = [each for each in profiles.for_installed(run.resolved_lock.pins) if each.name in target.versions]
        rules = [rule for each in self._active for rule in applicable_rules(each.ports.names, run, target.versions)]
        self._own_rules = [rule for rule in rules if not rule.when]
        self._other_package_rules = [rule for rule in rules if rule.when]
        self._message = run.failure.message
        self._script = run.spec.script
        self._rewrites: list[Rewrite] = []
        self._absences: dict[str, MissingName] = {}

    def port(self) -> Script | MissingName | None:
        """Return the rewritten script, or else the name that the build lacks, or None if nothing applies."""
        failed = self._script
        self._replace_lines()
        if self._rewrites:  # such a change alters what many names mean, so the next run shows what is left to do
            return self._ported_from(failed)
        self._apply_deprecation_notice()
        self._replace_words(self._word_changes_from_profiles())
        self._rewrite_imports(self._moves_in_other_packages)
        self._rewrite_imports(self._moves_for_missing_names)
        self._replace_words(self._word_changes_for_missing_member())
        self._replace_words(self._word_changes_for_module_strings())
        if absence := self._absence_behind_failure():
            return absence
        self._add_adapters()
        return None if self._script.text == failed.text else self._ported_from(failed)

    def _ported_from(self, failed: Script) -> Script:
        rewrites = tuple({(each.old, each.new): each for each in (*failed.port_rewrites, *self._rewrites)}.values())
        rounds = failed.port.rounds + 1 if failed.port else 1
        return replace(self._script, port=Port(failed.unported, self._run.build.label, rounds, rewrites))

    def _absence_behind_failure(self) -> MissingName | None:
        """Return the missing name that the failure is about, if any. Others may be in code that never runs."""
        if feature := removed_feature(self._run, self._profiles):
            return MissingName(name=feature, kind="removed")
        uses = Uses(self._script.text)
        still_used = {each.imported for each in uses.bindings} | {use.name for use in uses.uses}
        words = set(re.findall(r"\w+", self._message))
        for name, absence in sorted(self._absences.items(), key=lambda item: -len(item[1].name)):
            assert self._target.api
            is_imported = name in still_used or f'"{name}"' in self._script.text or name == self._missing_member
            if is_imported and self._target.api.look_up(name).rest[0] in words:
                return absence
        return None

    def _replace_lines(self) -> None:
        for profile in self._active:
            for rule in applicable_rules(profile.ports.lines, self._run, self._target.versions):
                if found := re.search(rule.old, self._script.text, re.M):
                    rewrite = Rewrite(old=found[0].strip(), new=found.expand(rule.new).strip(), why=rule.why)
                    self._set_text(re.sub(rule.old, rule.new, self._script.text, flags=re.M), [rewrite])

    def _apply_deprecation_notice(self) -> None:
        """Apply the rename that the error's deprecation message asks for, if it has one."""
        notice = notices.notice_in_error(self._message)
        if not notice:
            return
        if spellings := notices.word_replacement(notice):
            self._replace_words([WordChange(spellings[0], spellings[1:], _BY_NOTICE)])
        if not self._rewrites:
            self._rewrite_imports(lambda names: self._moves_from_notice(notice, names))

    def _moves_from_notice(self, notice: notices.RenameNotice, names: list[str]) -> dict[str, Move | None]:
        """Return the moves of `names` that a notice asks for. Its old and new names may omit leading parts."""
        old, new, api = notices.dotted_name(notice.old), notices.dotted_name(notice.new), self._target.api
        if not (old and new and api):
            return {}
        moves: dict[str, Move | None] = {}
        for name in names:
            if found := re.search(rf"(?:^|\.){re.escape(old)}(?=\.|$)", name):
                top, rest = name.partition(".")[0], name[found.end() :]
                places = (f"{new}{rest}", f"{top}.{new}{rest}")
                if successor := next((each for each in places if api.look_up(each).is_there), None):
                    moves[name] = Move(successor, _BY_NOTICE)
        return moves

    def _word_changes_from_profiles(self) -> Iterator[WordChange]:
        """Yield the profiles' word changes: undo those newer than the build, newest first, then apply the rest."""
        for profile in self._active:
            version = self._target.versions[profile.name]
            rules = applicable_rules(profile.ports.words, self._run, self._target.versions)
            for rule in (each for each in reversed(rules) if each.predates_new_form(version)):
                values = {new: old for old, new in rule.values.items()}
                yield from _word_changes(rule, rule.new, rule.old, values)
            for rule in (each for each in rules if each.lacks_old_form(version)):
                yield from _word_changes(rule, rule.old, rule.new, rule.values)

    def _moves_in_other_packages(self, names: list[str]) -> dict[str, Move | None]:
        """Return the profiles' moves for names of other packages, which the build's wheel cannot confirm."""
        moves: dict[str, Move | None] = {}
        for rule in self._other_package_rules:
            new_names = {name: rename_prefix(name, rule.old, rule.new) for name in names}
            moves |= {name: Move(new, rule.why or "renamed") for name, new in new_names.items() if new}
        return moves

    def _moves_for_missing_names(self, names: list[str]) -> dict[str, Move | None]:
        missing = [name for name in names if self._target.lacks(name)]
        return {name: self._successor(name) for name in missing}

    def _successor(self, name: str) -> Move | None:
        """Find a missing name's replacement in the profiles or the wheels. If there is none, remember why."""
        assert self._target.api
        if new := find_by_rules(self._target.api, name, self._own_rules):
            return Move(new, "renamed")
        found = self._target.find_replacement(name, self._own_rules)
        if isinstance(found, MissingName):
            self._absences[name] = found
            return None
        return found

    @property
    def _missing_member(self) -> str | None:
        """The dotted name of the attribute that the error says is missing, if the script names its class."""
        found, api = _NO_MEMBER.match(self._message), self._target.api
        if not found or not api:
            return None
        for use in Uses(self._script.text).uses:
            owner = api.look_up(use.name)
            if owner.definition and owner.definition.kind == "class" and owner.definition.name == found[1]:
                member = ".".join([*owner.found, found[2]])
                return member if self._target.lacks(member) else None
        return None

    def _word_changes_for_missing_member(self) -> Iterator[WordChange]:
        """Yield the rename of the attribute that the error says is missing, if its class has a replacement."""
        member = self._missing_member
        if member and re.search(rf"\.{member.rpartition('.')[2]}\b", self._script.text):
            move = self._successor(member)
            (owner, _, old), (_, _, new) = member.rpartition("."), (move.new if move else "").rpartition(".")
            if move and self._target.api and self._target.api.look_up(f"{owner}.{new}").is_there:
                yield WordChange(ScriptWord(attribute=old), [ScriptWord(attribute=new)], move.why)

    def _word_changes_for_module_strings(self) -> Iterator[WordChange]:
        """Yield the renames of modules that the script passes as strings to `run_module` or `import_module`."""
        for module in _RUN_MODULE.findall(self._script.text):
            if self._target.lacks(module) and (move := self._successor(module)):
                yield WordChange(ScriptWord(key=module), [ScriptWord(key=move.new)], move.why)

    def _rewrite_imports(self, find_moves: Callable[[list[str]], dict[str, Move | None]]) -> None:
        """Rewrite the script's imports with the moves that `find_moves` returns for the names that it uses."""
        uses = Uses(self._script.text)
        imported = [each.imported for each in uses.bindings if not each.is_optional]
        names = list(dict.fromkeys([*imported, *(use.name for use in uses.uses if not use.binding.is_optional)]))
        rewriter = ImportRewriter(uses, find_moves(names), self._target.count_modules)
        self._set_text(uses.module.visit(rewriter).code, rewriter.rewrites)

    def _replace_words(self, changes: Iterable[WordChange]) -> None:
        for change in changes:
            rewrite = Rewrite(old=str(change.old), new=".".join(map(str, change.new)), why=change.why)
            self._set_text(replace_word(self._script.text, change), [rewrite])

    def _add_adapters(self) -> None:
        for profile in self._active:
            for adapter in applicable_rules(profile.ports.adapters, self._run, self._target.versions):
                before, self._script = self._script, add_adapter(self._script, adapter)
                if self._script is not before:
                    self._rewrites.append(Rewrite(new=f"{adapter.name}(...)", why=adapter.why))

    def _set_text(self, text: str, rewrites: list[Rewrite]) -> None:
        if text != self._script.text:
            self._script = self._script.with_text(text)
            self._rewrites += rewrites


def _word_changes(rule: WordRule, old: list[str], new: list[str], values: dict[str, str]) -> Iterator[WordChange]:
    successors = [ScriptWord.parse(each) for each in new]
    return (WordChange(ScriptWord.parse(each), successors, rule.why or "renamed", values) for each in old)
