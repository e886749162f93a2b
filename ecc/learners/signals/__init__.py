"""Front ends, networks and augmentation for windows of a signal."""
