# /// script
# dependencies = ["click"]
#
# [tool.firstbad]
# good = "6.7"
# bad = "7.0"
# ///
import os

import click

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


@click.group(context_settings=SETTINGS)
@click.option("--verbose", is_flag=True, help="Say more.")
def cli(verbose):
    if verbose:
        click.echo(os.getcwd())


@cli.command(short_help="Build every target.")
@click.option("--jobs", default=2, type=int)
@click.argument("targets", nargs=-1)
def build_all(jobs, targets):
    for target in targets:
        click.echo(f"building {target} with {jobs} jobs")


@cli.command()
def clean():
    click.secho("cleaned", fg="green")


print(len(cli.commands), "commands")
assert build_all.name == "build_all"
