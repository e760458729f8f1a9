"""`firstbad qualify`: runs a suite on a baseline and a candidate, and lists what the candidate breaks.

command.py runs the command, and suite.py reads the project's settings.

What to run: rows.py makes the rows from the files that collect.py finds and the shipped ones that examples.py finds.
shards.py divides them, and schedule.py runs them, first those that changed_code.py ranks highest.

Running one row: judge.py decides which runs it takes, compare.py makes and classifies them, and build_results.py reads
each test's result out of them.

Beyond two builds: since.py compares with an earlier finding, defaults.py and upgrades.py set up --pull-request and
--dependencies, and causes.py and bounds.py search for what mends a regression.

The result: results.py has its keys, finding.py, tables.py and regression_groups.py its layout, and sentences.py its
wording.
"""
