"""What goes onto a phone or into an app: libraries, the benchmark APK and the SDK."""
