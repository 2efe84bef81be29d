"""Tables with blanks, from CSV, TSV and xlsx, and back with nothing but the blanks changed."""
