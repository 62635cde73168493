"""Protocols, corruptions, feature steps and methods, as a sweep names them."""
