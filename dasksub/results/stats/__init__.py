"""Tests of whether methods differ, and their tables."""
