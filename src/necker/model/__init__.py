"""Values: graphs, networks and the conventions in which users state them."""
