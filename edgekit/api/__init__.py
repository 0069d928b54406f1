"""One typed function for each command.

The package offers them as `edgekit.compress` and so on, but for `devices` and `report`, which are names of packages.
"""
