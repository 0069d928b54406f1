"""What every part needs: errors, progress, locks, temporary files and settings."""
