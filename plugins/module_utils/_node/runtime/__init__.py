"""containerd, CRI-O, and the distributions that bring their own."""
