# /// script
# dependencies = ["click"]
#
# [tool.firstbad]
# range = ">=6.0,<=8.2.1"
# ///
"""A command's name got dashes for its function's underscores."""

import click


@click.command()
def build_all():
    pass


assert build_all.name == "build_all"
