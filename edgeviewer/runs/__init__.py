"""Runs: their file, and the figures derived from them."""
