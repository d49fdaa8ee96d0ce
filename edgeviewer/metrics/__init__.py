"""Accuracy and latency, computed from arrays."""
