"""The k best states: an archive of those that a search meets, widened by best-first search.

Ours: the archive keeps spare higher states, through which the search reaches other local minima.
"""
