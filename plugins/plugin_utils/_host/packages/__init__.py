"""A held set of packages, as the driver, the toolkit and OFED each have."""
