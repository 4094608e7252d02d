"""Machine config pools and mirror rules."""
