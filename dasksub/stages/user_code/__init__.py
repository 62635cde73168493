"""A user's own classes: whatever code can change an answer is in its key, and is what ran."""
