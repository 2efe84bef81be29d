"""Tables with blanks, from CSV, TSV, xlsx and Parquet, and back with only the blanks changed.

A filled text file or workbook is the old one with new cells spliced into its bytes.
"""
