# /// script
# dependencies = ["click"]
#
# [tool.firstbad]
# range = ">=7.0,<=8.3.3"
# expect = "is False"
# ///
"""pallets/click#2897: a flag with type=bool is False when given. Nothing is raised."""

import click

params = [click.Option(["--dry-run"], is_flag=True, type=bool, default=False)]
command = click.Command("sync", params=params, callback=lambda dry_run: dry_run)
print("dry_run is", command.main(["--dry-run"], standalone_mode=False))
