"""Pure decisions: facts, settings and tables go in, and a plan comes out."""
