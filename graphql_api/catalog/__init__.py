"""What may run: instance types, images, datasets and UAI classes, with secrets and volumes."""
