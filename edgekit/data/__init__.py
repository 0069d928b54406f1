"""Image folders: finding, splitting, decoding and batching them."""
