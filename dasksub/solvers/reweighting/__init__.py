"""Robust coding by reweighting the pixels: one loop, and a step for each kind of code."""
