"""Short circuits for given states: exact, or the best within a budget of gates."""
