"""What Nodes and their pods show, and what is stored on them."""
