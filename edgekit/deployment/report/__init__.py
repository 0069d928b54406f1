"""Results, as JSON and for the terminal."""
