"""Find the root causes of trouble in a cluster."""
