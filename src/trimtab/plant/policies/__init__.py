"""Policies, which propose setpoints from the newest rows, and the constraints that every proposal passes."""
