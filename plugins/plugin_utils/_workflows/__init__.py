"""Each job's order of lookups, decisions and changes. They reach Ansible only through runner.py."""
