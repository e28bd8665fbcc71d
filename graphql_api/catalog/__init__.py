"""What may run: instance types, images and datasets."""
