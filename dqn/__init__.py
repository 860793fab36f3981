"""Deep Q-Networks on Atari."""
