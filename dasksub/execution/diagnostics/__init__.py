"""What a run tells whoever is watching."""
