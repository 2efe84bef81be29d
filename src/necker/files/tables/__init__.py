"""Tables with blanks, from CSV, TSV and xlsx, and back with nothing but the blanks changed.

A filled file is the old one with new cells spliced into its bytes, in CSV and in XML alike.
"""
