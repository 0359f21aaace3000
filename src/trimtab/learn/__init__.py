"""Reinforcement learners in JAX: arrays in, arrays out, one algorithm a file.

Every learner is an immutable value with `act` and a compiled `update`. `update` runs one gradient step for each
batch in a stack and reuses the learner's memory, so only the learner that it returns may be used afterwards.
"""
