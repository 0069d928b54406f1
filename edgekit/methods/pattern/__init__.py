"""Pattern and connectivity pruning (PCONV, arXiv 1909.05073)."""
