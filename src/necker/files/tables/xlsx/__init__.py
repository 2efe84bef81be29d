"""Office Open XML workbooks (ECMA-376), read and edited in place.

Rebuilding a workbook through openpyxl would drop its shapes and the results of its formulas, so new
cells are spliced into the XML. Only the results that may use a new cell are removed, since
LibreOffice recomputes no stored result.
"""
