"""Models of how a plant's objective and limits respond to its setpoints and disturbances.

A model never feeds on its own predictions or on past outcomes, so it cannot drift over a long rollout, and cannot
mistake the operators' reaction for the plant's. What it leaves unexplained is replayed from the log as noise.
"""
