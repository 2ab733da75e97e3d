"""Statistics on finished scores."""
