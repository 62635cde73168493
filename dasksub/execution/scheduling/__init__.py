"""The client's run loop: what goes to which worker, and what comes back."""
