"""Measuring: which engines, in what order, and what their times and events mean."""
