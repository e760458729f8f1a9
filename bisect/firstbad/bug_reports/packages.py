"""Decides which words of a report name a package, and which package the report is about."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.bug_reports.snippets import Snippet
from firstbad.model.profile import Profiles
from firstbad.model.python import STDLIB_MODULES
from firstbad.repro import syntax

PYTHON = "python"

# What people call a package in prose. The names by which packages are imported are in the profiles.
_NICKNAMES = {
    "cpython": PYTHON,
    "jinja": "jinja2",
    "mpl": "matplotlib",
    "np": "numpy",
    "pd": "pandas",
    "py": PYTHON,
    "python3": PYTHON,
    "plt": "matplotlib",
    "pytorch": "torch",
    "rllib": "ray",
    "sns": "seaborn",
    "tf": "tensorflow",
    "tfp": "tensorflow-probability",
    "xr": "xarray",
}

# These always count as packages. Any other word does only if the report imports it, has it installed or is about it.
_WELL_KNOWN = """
    aiohttp attrs click cloudpickle cython dask django fastapi flask grpcio gym gymnasium h5py httpx
    ipython jax jaxlib jinja2 keras markupsafe matplotlib numba numpy onnx packaging pandas pettingzoo
    pillow pip polars protobuf pyarrow pydantic pygame pytest python pyyaml ray requests rich scikit-learn
    scipy seaborn setuptools sqlalchemy starlette sympy tensorboard tensorflow tensorflow-cpu tensorflow-gpu
    tensorflow-probability tf-keras tf-nightly torch torchaudio torchvision transformers urllib3 uvicorn
    werkzeug xarray xgboost
"""

# Things that have versions and are not Python packages.
_PLATFORMS = """
    alpine anaconda android api arch bash bazel blas browser build centos chrome clang cmake commit
    compiler conda cpu cuda cudatoolkit cudnn darwin database db debian distribution docker driver edge
    fedora firefox gcc git glibc go gpu hip homebrew ios java kernel kubernetes lapack libc libhdf5
    libnetcdf linux llvm mac macos mariadb miniconda mint miopen msvc mysql nccl node nodejs npm nvcc
    nvidia openblas openssl os os-release osx platform postgres postgresql pycharm pypy python-bits rhel
    rocm runtime rust safari sqlite system ubuntu vscode win windows wsl xcode xml
"""
# Ordinary words that often stand before a version number.
_BEFORE_VERSION = """
    a affected and any app bad broken but client current dev exact failing first fixed full good in installed
    last latest library main master my new newer nightly of old older on other out package previous product
    release same server software stable that the this used what whereas which while with working your
"""
_PLATFORM_NAMES = frozenset(_PLATFORMS.split())
_NOT_PACKAGE_NAMES = frozenset([*_PLATFORMS.split(), *_BEFORE_VERSION.split()])
_SITE_PACKAGES_PATH = re.compile(r"(?:site|dist)-packages[/\\]{1,2}([A-Za-z]\w{1,60})[/\\]")
_IMPORT_LINE = re.compile(r"(?:^[ \t]*+|>>> |\]: |-c [\"'])(?:import (\w{2,60})|from (\w{2,60})[\w.]*+ import)\b", re.M)

# The points that a package scores for each sign that the report is about it.
_IMPORTED = 2
_STATED = 1
_IN_TITLE = 3
_IN_TRACEBACK = 1
_FIRST_IN_TRACEBACK = 3  # the script called it
_HAS_CONTROLS = 2  # a profile knows it well, so it is what firstbad's users come for
_BYSTANDER = -3
_WINNING_MARGIN = 2


@dataclass(frozen=True)
class PackageWords:
    """The words that name packages in one report."""

    aliases: Mapping[str, str]  # distributions, by nickname or import name
    known: frozenset[str] = frozenset()
    subject: str | None = None  # the package that is meant by a version with no name beside it

    def distribution(self, word: str) -> str | None:
        """Return the distribution that `word` would name, or None if it is known to name something else."""
        name = canonicalize_name(word.strip("._-"))
        if name in _NOT_PACKAGE_NAMES or not (
            name.isascii() and name[:1].isalpha() and name.replace("-", "").isalnum()
        ):
            return None
        return self.aliases.get(name, name)

    def is_a_thing(self, word: str) -> bool:
        """Whether `word` names something that has versions of its own and is no known package, such as "Ubuntu"."""
        is_a_name = word[:1].isupper() and self.distribution(word) is not None
        return word.lower() in _PLATFORM_NAMES or (is_a_name and not self.known_package(word))

    def known_package(self, word: str) -> str | None:
        """Return the distribution that `word` names, if it is one of the known packages."""
        name = self.distribution(word)
        return name if name in self.known else None


def vocabulary(text: str, project: str | None, profiles: Profiles) -> PackageWords:
    """Collect the well-known packages, and those that the report imports, shows in paths or is filed against."""
    general = PackageWords(_aliases(profiles))
    imported = _third_party([plain or origin for plain, origin in _IMPORT_LINE.findall(text)], general)
    installed = _third_party(_SITE_PACKAGES_PATH.findall(text), general)
    own = general.distribution(project) if project else None
    known = frozenset([*_WELL_KNOWN.split(), *imported, *installed, *filter(None, [own])])
    return replace(general, known=known, subject=own or (imported[0] if len(imported) == 1 else None))


def _aliases(profiles: Profiles) -> dict[str, str]:
    top_level = {module: wanted for module, wanted in profiles.imports.items() if "." not in module}
    return {canonicalize_name(module): Requirement(wanted).name for module, wanted in top_level.items()} | _NICKNAMES


def _third_party(modules: list[str], vocabulary: PackageWords) -> list[str]:
    names = (vocabulary.distribution(module) for module in dict.fromkeys(modules) if module not in STDLIB_MODULES)
    return [name for name in dict.fromkeys(names) if name]


def owner_of_form(text: str, vocabulary: PackageWords) -> str | None:
    """Return the package whose version an issue form asks for, if it asks for only one besides Python's."""
    headings = (line.split() for line in text.split("\n") if line.startswith("### "))
    names = (each[1] for each in headings if len(each) == 3 and each[2].lower() == "version")
    asked = set(map(vocabulary.known_package, names)) - {PYTHON, None}
    return asked.pop() if len(asked) == 1 else None


def package_under_test(
    project: str | None,
    title: str,
    snippets: Sequence[Snippet],
    traceback: str,
    stated: Sequence[str],
    vocabulary: PackageWords,
    profiles: Profiles,
) -> str | None:
    """Return the package that the report is about, or None if no package clearly scores highest.

    The repository's own package (`project`) is preferred. `stated` are the packages whose versions the report gives.
    Bystanders are packages that, by the profiles, often appear in reports about other packages.
    """
    bystanders = {name for profile in profiles.all() for name in profile.bystanders}
    imported = set(_packages_used(snippets, vocabulary))
    folders = re.findall(r"(?<=[/\\])\w+(?=[/\\])", traceback)
    in_traceback = [name for name in dict.fromkeys(map(vocabulary.known_package, folders)) if name and name != PYTHON]
    if project and (project in (*imported, *stated, *in_traceback) or imported <= bystanders):
        return project
    in_title = {vocabulary.known_package(word) for word in re.findall(r"[A-Za-z][\w-]*", title)}
    first = next((name for name in in_traceback if name not in bystanders), next(iter(in_traceback), None))
    scores = Counter[str]()
    for name in imported.union(in_traceback) or set(stated):
        scores[name] = (
            _IMPORTED * (name in imported)
            + _STATED * (name in stated)
            + _IN_TITLE * (name in in_title)
            + _IN_TRACEBACK * (name in in_traceback)
            + _FIRST_IN_TRACEBACK * (name == first)
            + _HAS_CONTROLS * (bool(profiles.get(name).controls) and name not in bystanders)
            + _BYSTANDER * (name in bystanders)
        )
    ranked = scores.most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] - ranked[1][1] < _WINNING_MARGIN):
        return None
    best = ranked[0][0]
    # Undefined names show that the code uses another package too, which may be the one with the bug.
    is_only_package = len(ranked) == 1 and not any(len(name) > 2 for name in _undefined_names(snippets))
    return best if best not in bystanders or best in in_title or best == first or is_only_package else None


def comparisons(
    snippets: Sequence[Snippet], package: str | None, vocabulary: PackageWords, profiles: Profiles
) -> list[Snippet]:
    """Return the pasted sessions that only show what another package does, such as NumPy."""
    others = {name for profile in profiles.all() for name in profile.bystanders} - {package}
    sessions = (each for each in snippets if each.exchanges and not each.names.undefined)
    return [
        each for each in sessions if (used := set(_packages_used([each], vocabulary))) and used <= others and package
    ]


def _packages_used(snippets: Sequence[Snippet], vocabulary: PackageWords) -> Iterator[str]:
    for snippet in snippets:
        modules = syntax.imported_modules(snippet.tree)
        imported = (vocabulary.distribution(module) for module in modules if module not in STDLIB_MODULES)
        used_without_import = map(vocabulary.known_package, snippet.names.undefined)
        yield from (name for name in (*imported, *used_without_import) if name and name != PYTHON)


def _undefined_names(snippets: Sequence[Snippet]) -> set[str]:
    bound = {name for snippet in snippets for name in snippet.names.bound}
    return {name for snippet in snippets for name in snippet.names.undefined} - bound
