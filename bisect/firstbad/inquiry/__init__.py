"""Which experiments to make, and what they show. It reports facts, and leaves the sentences to `reports`."""
