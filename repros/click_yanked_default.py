# /// script
# dependencies = ["click"]
#
# [tool.firstbad]
# range = ">=8.0.0,<=8.5.1"
# ///
"""pallets/click#3054: a flag that was not given gets the string "False"."""

import click

params = [click.Option(["--gzip", "codec"], flag_value="gz", default=False)]
command = click.Command("pack", params=params, callback=lambda codec: codec)
codec = command.main([], standalone_mode=False)
assert not codec, "flag was not given, yet its value is truthy: %r" % (codec,)
