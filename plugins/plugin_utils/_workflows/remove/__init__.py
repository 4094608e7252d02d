"""Plan a removal, with host.py for each host and then fleet.py, and carry it out."""
