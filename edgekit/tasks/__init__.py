"""The whole of `compress` for each kind of model: checking, training, exporting and scoring."""
