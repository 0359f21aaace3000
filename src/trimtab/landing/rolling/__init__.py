"""Scheduling as the day unfolds: flights appear, change their estimates, divert and go around."""
