"""The growing pyramid of Honavar and Uhr (1989): layers, growth and read-out."""
