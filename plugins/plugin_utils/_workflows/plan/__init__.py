"""Make a plan: settings.py and host.py for each host, then fleet.py once."""
