"""Advice from a trained model: when to abstain, what to expect, and when the model no longer holds. It needs no JAX."""
