"""How a solver measures its own error, and does better."""
