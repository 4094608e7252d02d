"""Make a plan: settings.py, survey.py, host.py for each host, then fleet.py."""
