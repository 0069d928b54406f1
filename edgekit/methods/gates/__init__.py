"""Learnable gates (Tan, Chan and Chuah, arXiv 1908.10797)."""
