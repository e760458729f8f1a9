"""What is known about packages, as data. A profile describes a package, never a particular bug."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal

from packaging.utils import canonicalize_name

from firstbad.model.checks import Pattern, Range, Requirements
from firstbad.model.examples import Examples
from firstbad.model.needs import NeedRule
from firstbad.model.options import StrictTable
from firstbad.model.ports import Code, Number, PortRules, ScriptRule
from firstbad.model.space import Space

_FEWEST_CPUS, _MOST_CPUS = 4, 256


class CompatibilityRule(StrictTable):
    """A rule about compatible versions that the packages' metadata leaves out.

    It applies if all of `when` are installed.
    """

    when: Requirements
    symptom: Pattern = ""  # the rule is tried only for failures that match this
    limit: Requirements = []
    add: list[str] = []  # "{series}" stands for the major.minor version of the first of `when`
    env: dict[str, str] = {}


class ScriptVariables(ScriptRule):
    """Environment variables that only some scripts get."""

    matches: Pattern
    env: dict[str, str]


class Framework(StrictTable):
    """Packages that a script needs without importing them, if it imports `module` and its text `matches`."""

    module: str
    matches: Pattern = ""
    unless: Pattern = ""
    add: Requirements


class FallbackFramework(StrictTable):
    """The framework to install for a script that imports `module` and names none. The first that matches is used."""

    module: str
    add: Requirements
    matches: Pattern = ""
    written_for: Range = ""  # if given, the script has to name such a release as its bad or reported one
    only_at_need: bool = False  # it is installed only where a run fails without it


class Nightly(StrictTable):
    distributions: list[str] = []  # other names on the index, the preferred one first
    index: str | None = None  # an index of its own
    bucket: str | None = None  # plain files, found by the templates below
    latest: str | None = None
    commit: list[str] = []
    versions: list[str] = []  # what the file name may say, where no repository tells
    platforms: list[str] = []


class Source(StrictTable):
    tags: list[str] = []
    version_files: list[str] = []  # in the repository
    commit_files: list[str] = []  # in a wheel
    commit_pattern: str = r"""(?m)^_*commit_*\s*=\s*["']([0-9a-f]{40})["']"""
    overlay: dict[str, str] = {}  # a folder of the repository -> its place in a wheel
    keep: list[str] = []  # files of the wheel that an overlay leaves alone
    compiled: list[str] = []  # files of the repository that go into compiled code


class Lack(StrictTable):
    """A failure that means that the script lacks something, and not that the build is bad."""

    kind: Literal["gpu", "cluster", "compiler", "network", "file", "name"]
    matches: Pattern


class FailurePatterns(StrictTable):
    """Regular expressions. docs/profiles.md says what each list does."""

    wrappers: list[Pattern] = []
    preambles: list[Pattern] = []
    noise: list[Pattern] = []
    fatal_lines: list[Pattern] = []
    distress_lines: list[Pattern] = []
    recovery_lines: list[Pattern] = []
    trouble_lines: list[Pattern] = []
    timeout_lines: list[Pattern] = []
    lacks: list[Lack] = []


class Arrival(StrictTable):
    """A large part of a package, and the first release that has it."""

    name: str
    matches: Pattern  # a script that cannot run without it
    release: Number


class Backends(StrictTable):
    """The frameworks on which a package can run, of which an environment variable chooses one."""

    variable: str
    default: str
    packages: dict[str, Requirements]  # by the variable's value

    def chosen_by(self, code: str, env: Mapping[str, str]) -> str | None:
        """Return the backend that the script sets, or else the one in its environment, if that is a known one."""
        found = re.search(rf"""(?m)^[^#\n]*\b{re.escape(self.variable)}["']\]?\s*[=,:]\s*["'](\w+)""", code)
        chosen = found[1] if found else env.get(self.variable)
        return chosen if chosen in self.packages else None


class QuietFault(StrictTable):
    """A kind of fault that a package only logs or works around, unless it is told to raise an error for it."""

    report: Pattern  # matches a bug report that complains of such a fault
    matches: Pattern  # and its script
    unless: Pattern = ""
    error: str  # the type of that error
    module: str
    code: Code  # added before the script imports `module`, it makes the package raise the error
    why: str


class Compiler(StrictTable):
    """A compiler that can be told to stop after each of its stages."""

    module: str
    matches: Pattern  # a script that uses it
    variable: str
    code: Code  # added to the script, it makes the compiler stop at the stage that `variable` names
    stages: dict[str, str]  # in order: each value of `variable`, and the name of the last stage that then runs


class Service(StrictTable):
    """A process that is slow to start, such as a Ray cluster, which the warm runs of one environment can share."""

    start: str = ""  # code that starts it, in a process that keeps running
    releases: Range = ""
    unless: Pattern = ""  # matches a script that starts its own, or could leave state behind in it
    env: dict[str, str] = {}  # the variables by which a script finds it


class UsualImports(StrictTable):
    """The imports and set-up that a package's users usually leave out of the code in their bug reports."""

    setup: str = ""  # runs before the script
    unless: Pattern = ""  # matches a script that does this set-up itself
    names: dict[Pattern, str] = {}  # undefined names -> the code that defines one, in which it is "{name}"
    displays: list[str] = []  # other ways in which an interactive session may have shown "{value}"


class OptionalPart(StrictTable):
    """Large files that few runs use. They are installed only once a run turns out to need them."""

    name: str  # as progress shows it
    distributions: list[str]  # glob patterns, as are the paths below
    files: list[str] = []  # in site-packages
    stand_ins: list[str] = []  # shared libraries that every run loads, but few call
    gpu_code_in: list[str] = []  # shared libraries of which only the code for GPUs belongs to the part
    needed_if: Pattern | None = None  # matches a script that is likely to need the part, which spares it a wasted run

    def is_in(self, distribution: str) -> bool:
        return any(fnmatchcase(distribution, pattern) for pattern in self.distributions)


class GpuVariant(StrictTable):
    """What to install instead under --gpu."""

    extras: list[str] = []
    nightly: Nightly | None = None


class Profile(StrictTable):
    format: Literal[1] = 1
    name: str
    imports: dict[str, str] = {}  # a module -> the requirement that provides it
    is_framework: bool = False
    is_test_runner: bool = False
    default_framework: dict[str, Requirements] = {}  # a module -> what it needs if no framework is named
    frameworks: list[Framework] = []
    fallbacks: list[FallbackFramework] = []
    backends: Backends | None = None
    runs_on: str | None = None  # the framework that usually brings this package along
    compiler: Compiler | None = None
    quiet_faults: list[QuietFault] = []
    arrivals: list[Arrival] = []
    needs: list[NeedRule] = []
    cpu_distribution: str | None = None
    cpu_index: str | None = None
    gpu: GpuVariant = GpuVariant()
    optional_parts: list[OptionalPart] = []
    undeclared: list[str] = []  # modules that some releases import without declaring them
    companions: list[CompatibilityRule] = []
    controls: dict[str, str] = {}  # a module -> a script that uses it, and is known to be good
    start_up: list[str] = []  # a failure within these functions is a failure to start up
    env: dict[str, str] = {}
    script_variables: list[ScriptVariables] = []
    cpu_requests: list[Pattern] = []  # where a script says how many CPUs it wants; each has one group
    sets_cpus: Pattern = ""  # matches a script that says how many CPUs there are, and so is not told
    counts_cpus: Range = ""  # the releases that use Python's CPU count, which is then raised to "{cpus}"
    progress_files: list[str] = []  # patterns for files that gain a line with each step of a long run
    progress_if: Pattern = ""  # matches a script that writes those files; for others, lines of output are counted
    commands: dict[str, str] = {}  # a program that reports quote -> its "module:function"
    home_files: dict[str, str] = {}
    needs_private_network: bool = False
    memory_gb: float = 0
    failures: FailurePatterns = FailurePatterns()
    nightly: Nightly = Nightly()
    source: Source = Source()
    service: Service = Service()
    prelude: UsualImports = UsualImports()
    ports: PortRules = PortRules()
    space: Space = Space()
    examples: Examples = Examples()
    bystanders: list[str] = []  # packages that most scripts import, even when the bug is in another
    slow_to_build: list[str] = []  # for a bug report, these are installed only from wheels

    @property
    def is_only_for_reports(self) -> bool:
        """Whether the profile only tells how to read the package's bug reports."""
        return self.model_fields_set <= {"format", "name", "prelude", "is_test_runner"}

    def for_gpus(self) -> "Profile":
        """Return the profile without all that keeps runs on the CPU."""
        words = [rule for rule in self.ports.words if not rule.moves_to_cpu]
        changes = {
            "cpu_distribution": None,
            "cpu_index": None,
            "nightly": self.gpu.nightly or self.nightly,
            "env": {name: value for name, value in self.env.items() if name != "CUDA_VISIBLE_DEVICES"},
            "ports": self.ports.model_copy(update={"gpu_settings": [], "words": words}),
        }
        return self if self.is_only_for_reports else self.model_copy(update=changes)

    def env_for(self, script: str) -> dict[str, str]:
        """Return the variables for `script`, with "{cpus}" replaced by enough CPUs for everything that it asks for."""
        cpus = str(self.cpus_for(script))
        is_told = not (self.sets_cpus and re.search(self.sets_cpus, script))
        kept = {name: value for name, value in self.env.items() if is_told or "{cpus}" not in value}
        for variables in self.script_variables:
            kept |= variables.env if variables.matches_script(script) else {}
        return {name: value.replace("{cpus}", cpus) for name, value in kept.items()}

    def progress_files_for(self, script: str) -> list[str]:
        return self.progress_files if re.search(self.progress_if, script) else []

    def cpus_for(self, script: str) -> int:
        """Return how many CPUs to claim to have, so that all the workers that the script asks for can start."""
        cpus = 1
        for pattern in self.cpu_requests:  # for example, (workers + 1) times (CPUs per worker + 1)
            largest = max([1, *map(int, re.findall(pattern, script))])
            cpus *= largest + 1
        return max(_FEWEST_CPUS, min(cpus, _MOST_CPUS))

    @property
    def distributions(self) -> set[str]:
        """Return every name under which this package can be installed."""
        return {self.name, self.cpu_distribution or self.name, *self.nightly.distributions}


class Profiles:
    """All the profiles that a command knows."""

    def __init__(self, profiles: Iterable[Profile], with_gpus: bool = False) -> None:
        self._profiles = {profile.name: profile.for_gpus() if with_gpus else profile for profile in profiles}
        self._with_gpus = with_gpus
        self._owners = {name: each.name for each in self._profiles.values() for name in each.distributions}
        # The one table of import names: a module, and the requirement that provides it.
        self.imports = {module: wanted for each in self.all() for module, wanted in each.imports.items()}

    def all(self) -> list[Profile]:
        return list(self._profiles.values())

    def package_name(self, distribution: str) -> str:
        """Return the package that `distribution` is a variant of, such as tensorflow for tf-nightly-cpu."""
        name: str = canonicalize_name(distribution)
        return self._owners.get(name, name)

    def get(self, name: str) -> Profile:
        """Return the profile for a package or distribution, or an empty one if there is none."""
        package = self.package_name(name)
        return self._profiles.get(package) or Profile(name=package)

    def for_installed(self, distributions: Iterable[str]) -> list[Profile]:
        """Return the profiles that apply to an environment with these distributions."""
        present = {"python", *map(self.package_name, distributions)}
        return [profile for profile in self._profiles.values() if profile.name in present]

    def extras_for(self, package: str) -> set[str]:
        """Return the extras that a package is always installed with."""
        return set(self.get(package).gpu.extras if self._with_gpus else ())

    def requirement_for_module(self, module: str) -> str | None:
        """Return the requirement that is known to provide `module`, going by its longest known prefix."""
        parts = module.split(".")
        prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
        return next((self.imports[prefix] for prefix in prefixes if prefix in self.imports), None)


def merge_failure_patterns(profiles: Iterable[Profile]) -> FailurePatterns:
    """Join the failure patterns of all the profiles into one table."""
    tables = [profile.failures for profile in profiles]
    lists: dict[str, Any] = {
        name: [pattern for table in tables for pattern in getattr(table, name)] for name in FailurePatterns.model_fields
    }
    return FailurePatterns.model_construct(**lists)
