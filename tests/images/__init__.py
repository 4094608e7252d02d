"""Builds the execution environment and OKD's layer with buildah, on base images made here."""
