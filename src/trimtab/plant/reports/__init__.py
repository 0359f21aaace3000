"""The plant reports."""
