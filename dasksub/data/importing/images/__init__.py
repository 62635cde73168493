"""Image files: finding them, and decoding them to one size and depth."""
