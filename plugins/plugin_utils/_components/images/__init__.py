"""The images that a plan makes nodes pull, and what the registries' answers mean."""
