"""Code that talks to image registries. It runs on the controller."""
