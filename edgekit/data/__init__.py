"""Image folders and captions: finding, splitting, decoding and batching them."""
