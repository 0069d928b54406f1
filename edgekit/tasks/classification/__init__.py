"""Image classifiers, with a folder of photos for each class."""
