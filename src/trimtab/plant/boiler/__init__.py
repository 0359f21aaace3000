"""A simulated coal boiler, with operators, on which advice can be tried in closed loop."""
