"""The ways to learn a policy from a prepared log."""

METHODS = ["response", "ensemble", "bcq"]
"""Quickest first, so that a short time limit still leaves a candidate."""
