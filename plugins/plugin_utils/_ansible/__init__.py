"""What the plugins need of ansible-core, its internals included."""
