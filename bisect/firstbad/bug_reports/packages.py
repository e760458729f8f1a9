"""Which words of a report name a package."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.model.profile import Profiles
from firstbad.model.python import STANDARD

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

# Taken for packages even in running text, where any other word needs support from the report itself.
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
    rocm runtime rust safari sqlite system ubuntu vscode win windows wsl xcode
"""
_BEFORE_VERSION = """
    a affected and any app bad broken but client current dev exact failing first fixed full good in installed
    last latest library main master my new newer nightly of old older on other package previous product
    release same server software stable that the this used what whereas which while with working your
"""
_PLATFORM_NAMES = frozenset(_PLATFORMS.split())
_NOT_PACKAGE_NAMES = frozenset([*_PLATFORMS.split(), *_BEFORE_VERSION.split()])
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]{1,2}([A-Za-z]\w{1,60})[/\\]")
_IMPORTED = re.compile(r"(?:^[ \t]*+|>>> |\]: |-c [\"'])(?:import (\w{2,60})|from (\w{2,60})[\w.]*+ import)\b", re.M)


def is_platform(word: str) -> bool:
    return word.lower() in _PLATFORM_NAMES


@dataclass(frozen=True)
class Vocabulary:
    aliases: Mapping[str, str]
    """Nicknames and import names, each with the distribution that it stands for."""
    known: frozenset[str] = frozenset()
    subject: str | None = None
    """The package that a version with no name beside it belongs to."""

    def distribution(self, word: str) -> str | None:
        """The distribution that `word` would name, or None if it is known to name something else."""
        name = canonicalize_name(word.strip("._-"))
        if name in _NOT_PACKAGE_NAMES or not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            return None
        return self.aliases.get(name, name)

    def recognise(self, word: str) -> str | None:
        name = self.distribution(word)
        return name if name in self.known else None


def vocabulary(text: str, project: str | None, profiles: Profiles) -> Vocabulary:
    general = Vocabulary(_aliases(profiles))
    imported = _third_party([plain or origin for plain, origin in _IMPORTED.findall(text)], general)
    installed = _third_party(_INSTALLED.findall(text), general)
    own = general.distribution(project) if project else None
    known = frozenset([*_WELL_KNOWN.split(), *imported, *installed, *filter(None, [own])])
    return replace(general, known=known, subject=own or (imported[0] if len(imported) == 1 else None))


def _aliases(profiles: Profiles) -> dict[str, str]:
    top_level = {module: wanted for module, wanted in profiles.imports.items() if "." not in module}
    return {canonicalize_name(module): Requirement(wanted).name for module, wanted in top_level.items()} | _NICKNAMES


def _third_party(modules: list[str], vocabulary: Vocabulary) -> list[str]:
    names = (vocabulary.distribution(module) for module in dict.fromkeys(modules) if module not in STANDARD)
    return [name for name in dict.fromkeys(names) if name]
