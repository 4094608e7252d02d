"""Tell operating systems apart, and what differs between them."""
