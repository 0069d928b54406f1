"""Cutting networks of many sizes out of one trained mixture."""
