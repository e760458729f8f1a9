# /// script
# dependencies = ["click"]
#
# [tool.firstbad]
# good = "8.1.8"
# bad = "8.2.0"
# ///
import logging

import click

logging.basicConfig(level=logging.WARNING, format="%(message)s")
log = logging.getLogger("sync")

params = [
    click.Option(["--dry-run"], is_flag=True, type=bool, default=False, help="Change nothing."),
    click.Option(["--retries"], type=int, default=3, show_default=True),
    click.Option(["--mode"], type=click.Choice(["push", "pull"]), default="push"),
]


def sync(**options):
    log.info("options: %s", options)
    for attempt in range(5):
        log.debug("attempt %d", attempt)
    return options["dry_run"]


command = click.Command("sync", params=params, callback=sync, help="Copy files.", epilog="See the manual.")
print(command.name, len(params))
result = command.main(["--dry-run"], prog_name="sync", standalone_mode=False)
assert result is True
