"""What several commands share: loading a repro, choosing the bug, searching builds and finding the cause."""
