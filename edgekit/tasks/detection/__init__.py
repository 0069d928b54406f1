"""Object detectors: their outputs' layouts, their labels, mAP, and boxes on photos."""
