"""Code that runs on nodes: the standard library only, and Python 3.6."""
