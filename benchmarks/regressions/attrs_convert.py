# /// script
# dependencies = ["attrs"]
#
# [tool.firstbad]
# range = ">=17.1.0,<=24.2.0"
# ///
"""attr.ib() stopped taking `convert`."""

import attr


@attr.s
class C:
    x = attr.ib(convert=int)


assert C("1").x == 1
