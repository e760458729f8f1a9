# /// script
# dependencies = ["rich"]
#
# [tool.firstbad]
# range = ">=13.5.0,<=15.0.0"
# timeout = 10
# ///
"""Textualize/rich#3975: wrapping text that starts with a zero-width character never ends."""

import io

from rich.console import Console

sink = io.StringIO()
Console(file=sink, width=20).print("\u200b" + "abcdefghij" * 6)
assert "abcdefghij" in sink.getvalue()
