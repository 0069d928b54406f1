"""The on-disk format, which is all that compressing and deploying share."""
