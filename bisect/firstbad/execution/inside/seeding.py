"""Seeds each library at the moment the script imports it, so that none is imported for the script."""

import importlib.util
import random
import sys
from typing import Any, Callable, Dict


def seed_tensorflow(module: Any, seed: int) -> None:
    setter = getattr(module, "set_random_seed", None) or module.random.set_seed
    setter(seed)


SEEDERS: Dict[str, Callable[[Any, int], Any]] = {
    "numpy.random": lambda module, seed: module.seed(seed),
    "tensorflow": seed_tensorflow,
    "torch": lambda module, seed: module.manual_seed(seed),
}


class Loader:
    def __init__(self, real: Any, seed: int) -> None:
        self.real = real
        self.seed = seed

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self.real
        # How many numbers an import draws differs between releases, and must not shift the script's own.
        state = random.getstate()
        self.real.exec_module(module)
        random.setstate(state)
        try:  # noqa: SIM105
            SEEDERS[name](sys.modules[name], self.seed)  # TensorFlow 1.15 swaps its own module
        except AttributeError:
            pass


class Finder:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.busy = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in SEEDERS or self.busy:
            return None
        self.busy = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.busy = False
        if spec is not None and spec.loader is not None:
            spec.loader = Loader(spec.loader, self.seed)
        return spec


def install(seed: int) -> None:
    random.seed(seed)
    if not any(isinstance(each, Finder) for each in sys.meta_path):  # a warm run inherits one
        sys.meta_path.insert(0, Finder(seed))


def draw_afresh() -> None:
    """Every fork of one process would otherwise draw the same numbers. TensorFlow has no seed until it is given one."""
    random.seed()
    for name in {"numpy.random", "torch"} & sys.modules.keys():
        SEEDERS[name](sys.modules[name], random.getrandbits(31))
