"""Where models run: this machine, a phone's shell, or the app on a phone."""
