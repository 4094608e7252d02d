"""Plans and results, as text and as stats."""
