"""Reaching a phone: through the adb server when there is one, and directly when there is none."""
