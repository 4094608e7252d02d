"""What the inventory plugin makes of a cluster's Nodes."""
