"""One typed function for each command.

The package offers them as `edgekit.compress` and so on, but for `devices`, `export` and `report`, which name packages.
"""
