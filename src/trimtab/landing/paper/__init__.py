"""The paper's methods, which land a few aircraft at a time in a sliding window: PSO, DDPG, and DQN with PSO."""
