"""The runtimes that a bundle is measured in."""
