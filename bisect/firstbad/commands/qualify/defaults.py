"""Chooses what `qualify --pull-request` and `qualify --dependencies` compare, where the user leaves it out."""

import configparser
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from firstbad.builds.finder import Finder
from firstbad.builds.git import git
from firstbad.builds.trees import WorkingTree
from firstbad.engine.request import open_request
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options, Settings, validate
from firstbad.repro.projects import TEST_FOLDERS, find_config, read_toml

_NEARBY = 12  # releases whose tags are compared with the checkout


class Question(NamedTuple):
    """The arguments of a qualification. Any may still be missing."""

    options: Options
    paths: Sequence[str | Path]
    baseline: str | None
    candidate: str | None


def with_defaults(given: Question, bisect: bool, listener: Listener | None) -> Question:
    """Fill in the arguments that --pull-request or --dependencies implies."""
    if given.options.dependencies:
        return _for_dependencies(given, bisect)
    question = _for_pull_request(given, listener) if given.options.pull_request else given
    options, candidate = question.options, question.candidate
    if options.patches and not (options.repository or options.commits) and candidate and _is_clone(candidate):
        return question._replace(options=options.model_copy(update={"repository": candidate}))
    return question


def _for_dependencies(given: Question, bisect: bool) -> Question:
    options = given.options
    others = {"--pull-request": options.pull_request, "--patches": options.patches, "--bisect": bisect}
    if flag := next((name for name, is_given in others.items() if is_given), None):
        raise InputError(
            f"--dependencies keeps the package as it is, so it cannot be used with {flag}.", "Run the two separately."
        )
    if given.baseline and given.candidate and given.baseline != given.candidate:
        raise InputError(
            "--dependencies keeps the package as it is, so it takes one build.", "Give --baseline or --candidate."
        )
    build = given.candidate or given.baseline or "latest"
    return given._replace(baseline=build, candidate=build)


def _for_pull_request(given: Question, listener: Listener | None) -> Question:
    candidate = given.candidate or "."
    folder = Path(candidate).expanduser()
    if not folder.is_dir():
        raise InputError(f"--pull-request tests a checkout, and {candidate} is not a folder.", "Check --candidate.")
    package = given.options.package or _package_in(folder)
    if not package:
        raise InputError(
            f"No pyproject.toml or setup.cfg in {folder.resolve()} names a package.",
            "Run this in the checkout's top folder, or give --package.",
        )
    paths = given.paths or _tests_in(folder)
    if not paths:
        raise InputError(f"{folder.resolve()} has no `testpaths` and no tests folder.", "Give the tests as PATH.")
    with open_request(given.options.model_copy(update={"cluster": None}), listener) as request:
        finder = request.finder(request.profiles.package_name(package))
        checkout = finder.find(candidate)
        tag_patterns = request.profiles.get(finder.package).source.tags
        baseline = given.baseline or _last_release(finder, WorkingTree(folder.resolve()), tag_patterns)
    # The checkout's tests are written for the dependencies of its own day, so both builds get those.
    day = given.options.as_of or checkout.dependency_date
    patches = given.options.patches or not given.options.quick
    options = given.options.model_copy(update={"package": package, "as_of": day, "patches": patches})
    return Question(options, paths, baseline, candidate)


def _package_in(folder: Path) -> str | None:
    """Return the name that a checkout's pyproject.toml or setup.cfg gives its package."""
    names = []
    if (folder / "pyproject.toml").is_file():
        settings = read_toml(folder / "pyproject.toml")
        with suppress(KeyError, TypeError):
            names.append(settings["project"]["name"])
        with suppress(KeyError, TypeError):
            names.append(settings["tool"]["poetry"]["name"])
    with suppress(configparser.Error, KeyError, ValueError):
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read(folder / "setup.cfg", "utf-8")
        names.append(parser["metadata"]["name"])
    return validate(Settings, {"package": names[0]}, f"the settings in {folder.resolve()}").package if names else None


def _tests_in(folder: Path) -> list[Path]:
    """Return a checkout's `testpaths`, or else its tests folder."""
    config, top = find_config(folder), folder.resolve()
    listed = config.folders("testpaths") if config else []
    inside = [folder / each.relative_to(top) for each in listed if each.is_relative_to(top) and each.exists()]
    return inside or [folder / name for name in TEST_FOLDERS if (folder / name).is_dir()]


def _last_release(finder: Finder, tree: WorkingTree, tag_patterns: list[str]) -> str:
    """Return the release that a checkout follows. On a maintenance branch, that is not the newest one.

    It is the newest release, as of the checkout's last commit, in the series whose tag is the fewest commits away.
    """
    if not finder.has_releases:
        raise InputError(f"The index has no release of {finder.package}.", "Give a wheel or a checkout as --baseline.")
    releases = [each for each in finder.within(None, pre=False) if each.pythons and not each.yanked]
    repository = tree.repository
    if not repository or not (commit := repository.commit("HEAD")):
        return "latest"
    head, made = commit.sha, repository.committed_at[commit.sha]
    tags = repository.tags(finder.package, tag_patterns)

    def is_out(release: Build) -> bool:
        """Whether it was out when the last commit was made. A release is uploaded after its own commit."""
        if not release.created_at or release.created_at <= made:
            return True
        tag = tags.get(release.parsed_version) if release.parsed_version else None
        return bool(tag) and git(repository.path, "merge-base", "--is-ancestor", str(tag), head) is not None

    out = list(filter(is_out, releases))
    if not out:
        raise InputError(f"No release of {finder.package} is older than the checkout.", "Give --baseline.")
    recent = sorted(out, key=lambda each: each.created_at or datetime.now(UTC))[-_NEARBY:]
    distance = {
        each: repository.distance(tags[each.parsed_version], head) for each in recent if each.parsed_version in tags
    }
    if recent[-1] not in distance:  # a shallow clone has no tags, and those of a fork stop on the day it was made
        return out[-1].cli_name
    series = min(reversed(distance), key=distance.__getitem__).series
    return [each for each in out if each.series == series][-1].cli_name


def _is_clone(build: str) -> bool:
    return (Path(build).expanduser() / ".git").exists()
