"""Estimates the cycles of one inference: qemu counts the loops that it runs, and llvm-mca prices them."""
