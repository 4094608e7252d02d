"""Copy what a lock file lists, between registries, repositories and bundles."""
