"""`train` and `update`: from a checked log to a model and the evidence for it."""
