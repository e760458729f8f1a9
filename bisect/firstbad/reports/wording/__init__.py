"""The sentences of a finding. The inquiry hands over facts, and they are put into words only here."""
