"""The road to DQN: bandits, Bellman equations, SARSA, Q-learning, policy gradient and LinUCB, in NumPy."""
