"""The rule that chooses a setting on validation rows, and the state that it leaves each one in."""
