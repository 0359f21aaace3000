"""Off-policy evaluation: what a policy would gain and risk, from simulations over logged time."""
