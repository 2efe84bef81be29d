"""Questions put to a network."""
