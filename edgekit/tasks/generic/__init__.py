"""Models of which edgekit knows only the inputs and outputs."""
