"""`firstbad reduce`: shrinks a script for as long as it shows the same bug.

Read the files in this order:

command.py          the steps: find a bad and a good build, shrink, write the result
original.py         runs the original script, to learn what the bug is and what must not be edited
same_bug.py         decides whether a smaller script still shows that bug
checks.py           finds the script's own checks, which must stay as they are
search.py           the loop: propose a smaller script, run it, keep it or not
candidates.py       runs a smaller script on the bad and the good build
proposals.py        chooses the edits to try together
chances.py          estimates how likely each edit is to lose the bug
script_tree.py      a parsed script that remembers its original lines
edits.py            lists the possible edits, with inlining.py
apply_edits.py      makes the edits, and keeps the layout
settings_block.py   writes the result's settings block
sentences.py        the summary and the notes
finding.py          the result, and how it is shown
"""
