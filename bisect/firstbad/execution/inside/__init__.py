"""Programs that run under the interpreter being tested: Python 3.6 syntax, standard library only."""
