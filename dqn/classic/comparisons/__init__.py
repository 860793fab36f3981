"""The experiments behind `dqn classic`. Each runs some methods and returns a table and a plot."""
