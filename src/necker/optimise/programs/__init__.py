"""`anneal` for integer programs: presolve, then a portfolio of searches and exact methods.

`portfolio` shares the work among constraint weighting, the searches for networks (`penalties`),
enumeration and HiGHS. Whatever finds a state, it is judged by the user's own program.
"""
