"""Reading a results folder.

The files here are the views (`views`, `summary`, `samples`) and what they are built from. Above
them lie `tables`; then `stats` and `plots`; then `report`.
"""
