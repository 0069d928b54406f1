"""Measuring a bundle on a device, and reporting on it. Nothing here imports torch."""
