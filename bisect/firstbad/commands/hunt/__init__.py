"""`firstbad hunt`: runs generated programs on two builds, to find regressions that nobody has reported.

Read the files in this order:

command.py          the steps of a hunt, and how its time is shared between them
prepare.py          installs both builds, and reads their source files
factor_table.py     the factors of a space, and which of their values can go together
programs.py         turns one value of each factor into the text of a program
examples.py         turns the examples in the package's docstrings into programs
chooser.py          chooses the next programs, with invalid_choices.py and setting_batches.py
compare.py          runs one program on both builds, and says how they differ
loop.py             compares batch after batch, and groups the differences by their likely cause
confirm.py          repeats a difference in cold runs, bisects it, and reduces its script
record.py           fills in the finding and its sentences, and writes the scripts
finding.py          the result, and how it is shown
"""
