"""`firstbad drift`: finds the upgrade that broke a script."""
