"""One typed function for each command. The package offers them as `edgekit.compress` and so on."""
