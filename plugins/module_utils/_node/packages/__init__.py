"""apt, dnf, zypper and pacman behind one interface, and the store of package files."""
