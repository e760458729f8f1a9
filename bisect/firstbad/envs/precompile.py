"""Links bytecode for an environment's modules from a pool that all environments share, compiling what is missing.

Usage: precompile.py POOL SITE_PACKAGES LIST. Compiling runs none of the code. The pool is keyed by a file's content, so
a module that two releases have in common is compiled once.

It runs under the interpreter being tested: Python 3.6 syntax, standard library only.
"""

import hashlib
import importlib.util
import marshal
import os
import random
import struct
import sys
import warnings


def pyc_header(source: bytes, path: str) -> bytes:
    if hasattr(importlib.util, "source_hash"):  # PEP 552: valid whatever the file's time stamp
        return importlib.util.MAGIC_NUMBER + struct.pack("<I", 1) + importlib.util.source_hash(source)
    return importlib.util.MAGIC_NUMBER + struct.pack("<II", int(os.stat(path).st_mtime), len(source))


def has_valid_checksum(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return False
    return hashlib.sha256(data[:-32]).digest() == data[-32:]


def link_bytecode(pool: str, path: str) -> None:
    """Link the pool's bytecode for the module at `path` into its __pycache__, compiling it first if needed."""
    target = importlib.util.cache_from_source(path)
    if os.path.exists(target):
        return
    with open(path, "rb") as file:
        source = file.read()
    start = pyc_header(source, path)
    pooled = os.path.join(pool, hashlib.sha256(start + source).hexdigest()[:32])
    if not has_valid_checksum(pooled):
        data = start + marshal.dumps(compile(source, path, "exec", dont_inherit=True))
        temporary = f"{pooled}.{os.urandom(4).hex()}"
        with open(temporary, "wb") as output:
            output.write(data + hashlib.sha256(data).digest())  # the importer ignores what follows the code
        os.replace(temporary, pooled)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.link(pooled, target)


def main(pool: str, site_packages: str, listing: str) -> None:
    warnings.simplefilter("ignore")
    os.makedirs(pool, exist_ok=True)
    with open(listing, encoding="utf-8") as file:
        names = file.read().splitlines()
    random.shuffle(names)  # or two environments that are installed at once would compile each module twice
    for name in names:
        try:  # noqa: SIM105
            link_bytecode(pool, os.path.join(site_packages, name))
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            pass  # the run compiles the module itself, and reports any error


if __name__ == "__main__":
    main(*sys.argv[1:])
