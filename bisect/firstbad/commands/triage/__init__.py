"""`firstbad triage`: gives each bug report a status."""
