"""Pure helpers, with the standard library only."""
