"""The site as a text of manifests: `apply` reads one, and `export` writes one."""
