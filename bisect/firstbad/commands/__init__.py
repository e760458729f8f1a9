"""One module for each command: it sets an inquiry going, and fills in the finding."""
