"""Images as arrays, for `pyramid` and `vision`: decoding, checks, the scale of values, filters."""
