"""Metrics, and tests of whether methods differ."""
