"""Measuring: in what order engines run, and what their times and events mean."""
