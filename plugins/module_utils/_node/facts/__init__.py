"""What planning, verification and removal read of a node."""
