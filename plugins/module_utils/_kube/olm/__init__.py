"""The operator as an OLM subscription."""
