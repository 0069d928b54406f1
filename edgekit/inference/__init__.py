"""Running and scoring exported files in the stock LiteRT runtime. Nothing here imports torch."""
