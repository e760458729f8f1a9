"""Makes a copy of an environment in which some files are replaced, without installing or changing anything.

The copy is a virtual environment of its own, made of symbolic links to the real one. Only the folders on the way to a
replaced file are real. So every process that a script starts sees the same files, and so does code that reads its own
source, as `tf.function` and `torch.jit` do.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from firstbad.cache.folder import Cache
from firstbad.envs import bytecode
from firstbad.envs.environment import Environment
from firstbad.model.run import ReplacedFiles

_LONGEST_LAUNCHER = 10_000  # bytes; a larger file in bin/ is a real program
_WORTH_PRECOMPILING = 10  # replaced modules


@contextmanager
def patched_environment(cache: Cache, original: Environment, replaced: ReplacedFiles | None) -> Iterator[Environment]:
    """Yield an environment that has these files in its site-packages. With none, that is `original` itself."""
    if not replaced:
        yield original
        return
    with cache.scratch() as scratch:
        copy = replace(original, path=scratch / "env")
        site_packages = original.site_packages.relative_to(original.path)
        contents = {site_packages / name: text for name, text in replaced.files}
        _link_all_but(original.path, copy.path, contents)
        _write_launchers(original.path / "bin", copy.path / "bin")
        if len(contents) >= _WORTH_PRECOMPILING:
            imported = bytecode.uncompiled_imports(cache, copy.interpreter, copy.site_packages)
            names = {name for name, _ in replaced.files}
            bytecode.precompile(cache, copy.interpreter, copy.site_packages, sorted(names.intersection(imported)))
        yield copy


def _link_all_but(original: Path, copy: Path, contents: dict[Path, str | None]) -> None:
    """Fill `copy` with the files in `contents`, and with links to everything else in `original`."""
    caches = {path.parent / "__pycache__" for path in contents}
    folders = {Path("bin"), *caches, *(folder for path in contents for folder in path.parents)}
    # Our bytecode is used without a look at its source, so that of a replaced module must be left out.
    stale = {(path.parent / "__pycache__", path.stem) for path in contents if path.suffix == ".py"}
    for folder in sorted(folders):
        (copy / folder).mkdir()
        for entry in os.scandir(original / folder) if (original / folder).is_dir() else ():
            path = folder / entry.name
            if path not in folders and path not in contents and (folder, entry.name.partition(".")[0]) not in stale:
                (copy / path).symlink_to(os.readlink(entry) if entry.is_symlink() else entry.path)
    for path, text in contents.items():
        if text is not None:
            with open(copy / path, "xb") as file:  # "x" cannot write through a link
                file.write(text.encode())


def _write_launchers(original: Path, copy: Path) -> None:
    """Rewrite the commands that name the original's Python, such as `ray` and `pytest`, to start the copy's."""
    for path in original.iterdir():
        if path.is_file() and not path.is_symlink() and 0 < path.stat().st_size < _LONGEST_LAUNCHER:
            (copy / path.name).unlink()
            (copy / path.name).write_bytes(path.read_bytes().replace(bytes(original), bytes(copy)))
            (copy / path.name).chmod(path.stat().st_mode)
