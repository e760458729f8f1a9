"""Puts unpacked files, placeholders and stand-ins into an environment. Usage: link_files.py PLAN.json

It runs in the installers' sandbox, since code that builds an sdist can leave symbolic links in an environment.
It runs under the interpreter being tested: Python 3.6 syntax, standard library only.
"""

import json
import os
import shutil
import sys
from typing import Dict


def link_all(sources: Dict[str, str]) -> None:
    """Make each key of `sources` a hard link to its value. A running script sees the old file or the new one."""
    for folder in {os.path.dirname(target) for target in sources}:
        os.makedirs(folder, exist_ok=True)
    for target, source in sources.items():
        try:
            os.link(source, target)
        except FileExistsError:
            if not os.path.samefile(source, target):
                os.link(source, target + ".new")
                os.replace(target + ".new", target)


def main(plan_file: str) -> None:
    with open(plan_file, encoding="utf-8") as file:
        plan = json.load(file)
    for target, source in plan["copies"].items():
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.lexists(target):  # it may be a link into uv's cache
            os.remove(target)
        shutil.copy(source, target)
    link_all(plan["links"])
    for record, rows in plan["records"].items():
        with open(record, "a", encoding="utf-8") as file:
            file.write(rows)


if __name__ == "__main__":
    main(sys.argv[1])
