"""Each kind of model owns its settings, data, network, export, scoring and summary."""
