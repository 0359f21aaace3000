"""A problem as it is written, and as numerical functions."""
