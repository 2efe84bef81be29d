"""What every long job runs on: its budget, the scheduler, its workers and the kernel cache.

Decisions rest on counts of work and not on the clock, unless the caller gives `seconds`. That is
what makes a seed repeat under any load, and for a job of a given width on any number of workers.
Work is shared by threads and not by `prange`, which breaks after a fork and ties results to the
number of threads.
"""
