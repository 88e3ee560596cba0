"""Which structure a component predicts, and how its scores, constraints and results map to it."""
