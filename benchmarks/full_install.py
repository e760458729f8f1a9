"""Do varied scripts of the three frameworks have the same outcome with and without --full-install?

Usage: full_install.py [NAME ...]. Each script starts from an environment that lacks all optional parts.
"""

import re
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from _common import show

import firstbad
from firstbad.cache.files import remove
from firstbad.cache.store import Store
from firstbad.model.outcome import Outcome

GROUPS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["groups"]
RAYS_OWN_LINE = re.compile(r"(?m)^(\S{0,9}\(\w+ pid=|\d{4}-\d\d-\d\d |.*session_\d{4}).*\n")  # these hold the time


def run(folder: Path, script: Path, package: str, build: str, full: bool) -> tuple[object, list[str]]:
    """Return all that is compared of a run, and the parts for which it was made again."""
    cache, events = folder / ("full" if full else "partial"), []
    if not full:
        for path in cache.glob("site/envs/*"):
            remove(path)
    options = firstbad.Options(package=package, cache_dir=cache, full_install=full, rewrite=False, repair=False)
    record = firstbad.run(script, build, options, listener=events.append).runs[0]
    store = Store(cache / "store")
    newest = max(store.list_files("outcomes"), key=lambda path: path.name)
    outcome = store.get("outcomes", f"{newest.parent.name}/{newest.name}", Outcome)
    again = [found[1] for event in events if (found := re.match("the script uses (.*), so", event.text))]
    return (record.outcome, str(record.signature or ""), RAYS_OWN_LINE.sub("", outcome.stdout)), again


def main() -> None:
    rows = []
    for group in GROUPS:
        scripts = {name: code for name, code in group["scripts"].items() if name in (sys.argv[1:] or [name])}
        for build in group["builds"]:
            with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
                folder, header = Path(name), f"# /// script\n# dependencies = {group['dependencies']}\n# ///\n"
                for title, code in scripts.items():
                    script = folder / f"{title}_script.py"
                    script.write_text(f"{header}{group['start']}{code}\n")
                    both = [pool.submit(run, folder, script, group["package"], build, full) for full in (False, True)]
                    (partial, again), (full, _) = (each.result() for each in both)
                    rows.append([f"{group['package']} {build}", title, full[0], ", ".join(again), partial == full])
                    print(*rows[-1], repr(partial)[:150], *([] if partial == full else [full]), file=sys.stderr)
    show([row for row in rows if row[3] or not row[4]], "Build", "Script", "Outcome", "Run again for", "Same")
    print(f"{sum(row[4] for row in rows)} of {len(rows)} have the same outcome, root cause and standard output.")


if __name__ == "__main__":
    main()
