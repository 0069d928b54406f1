"""Loading a user's model, and the built-in networks."""
