# /// script
# dependencies = ["packaging"]
#
# [tool.firstbad]
# good = "21.3"
# bad = "22.0"
# ///
import collections

from packaging import version
from packaging.specifiers import SpecifierSet

INSTALLED = {"zlib": "1.2.13", "openssl": "1.1.1w-0+deb11u1", "curl": "7.74.0", "git": "2.30.2"}
WANTED = SpecifierSet(">=1.0,!=1.5.*")


def by_major(versions):
    groups = collections.defaultdict(list)
    for text in versions:
        groups[text.split(".")[0]].append(text)
    return groups


def newest(versions):
    ordered = sorted(versions, key=version.parse, reverse=True)
    return ordered[0]


def report():
    print(f"{len(INSTALLED)} packages, wanted {WANTED}")
    for major, members in by_major(INSTALLED.values()).items():
        print(major, members)
    best = newest(INSTALLED.values())
    print("newest:", best)


report()
