"""From a raw export to evenly spaced rows, with a count of everything that was dropped on the way."""
