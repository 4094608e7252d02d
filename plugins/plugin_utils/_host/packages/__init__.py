"""A held set of packages, as the driver and the toolkit each have."""
