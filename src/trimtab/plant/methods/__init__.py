"""The ways to learn a policy from a prepared log."""
