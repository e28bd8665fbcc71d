"""Stand-ins for the kubelets and the volume provisioner of the local cluster."""
