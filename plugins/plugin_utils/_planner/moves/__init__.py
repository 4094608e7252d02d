"""Move a node between the operator's driver and the host's."""
