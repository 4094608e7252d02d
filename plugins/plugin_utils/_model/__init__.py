"""Facts, findings, plans and stored formats."""
