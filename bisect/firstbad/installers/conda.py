"""A program that installs one CPython from conda-forge. Usage: conda.py VERSION PREFIX SCRATCH."""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

NO_SUCH_PYTHON = 3


async def install(version: str, prefix: Path, scratch: Path) -> None:
    minor = int(version.split(".")[1])
    # The same version number also names PyPy and free-threaded builds. Builds from before 2020 have no suffix.
    build = "^(h[0-9a-f]+_)?[0-9]+(_cpython)?$" if minor < 13 else f"*_cp3{minor}"
    records = await rattler.solve(
        [os.environ.get("FIRSTBAD_CONDA_CHANNEL", "conda-forge")],
        [f"python[version='{version}.*', build='{build}']"],
        gateway=rattler.Gateway(cache_dir=scratch / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=False)


def main() -> None:
    status = 0
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)
        status = NO_SUCH_PYTHON if isinstance(error, SolverError) else 1
    os._exit(status)


if __name__ == "__main__":
    main()
