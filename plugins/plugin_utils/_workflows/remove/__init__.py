"""Plan a removal: host.py for each host, then fleet.py once."""
