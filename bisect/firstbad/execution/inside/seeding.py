"""Seeds each library when the script imports it, so that seeding never imports a library itself."""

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


class SeedingLoader:
    """Wraps a library's real loader, and seeds the library once it is imported."""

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


class SeedingFinder:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.busy = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        """For a library that needs a seed, return its usual import spec with a loader that seeds it."""
        if name not in SEEDERS or self.busy:
            return None
        self.busy = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.busy = False
        if spec is not None and spec.loader is not None:
            spec.loader = SeedingLoader(spec.loader, self.seed)
        return spec


def install(seed: int) -> None:
    """Seed `random` now, and NumPy, TensorFlow and Torch when they are imported."""
    random.seed(seed)
    if not any(isinstance(each, SeedingFinder) for each in sys.meta_path):  # a warm run inherits one
        sys.meta_path.insert(0, SeedingFinder(seed))


def reseed_randomly() -> None:
    """Give `random`, NumPy and Torch new seeds, or every fork would draw the same numbers. TensorFlow needs none."""
    random.seed()
    for name in {"numpy.random", "torch"} & sys.modules.keys():
        SEEDERS[name](sys.modules[name], random.getrandbits(31))
