"""Image captioners: an encoder, and a recurrent decoder with attention."""
