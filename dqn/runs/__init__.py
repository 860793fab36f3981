"""A run's folder: its settings, agents, resume state, logs and progress."""
