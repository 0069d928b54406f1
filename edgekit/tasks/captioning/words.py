"""The word numbers that a captioner's files reserve, and its longest caption."""

# The word that ends a caption also starts one.
END, UNKNOWN = 0, 1
LONGEST = 32
