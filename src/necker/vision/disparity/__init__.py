"""Stereo by semi-global matching (Hirschmüller 2008) on a census cost (Zabih & Woodfill 1994).

`pipeline` runs `noise_estimation`, `census`, `semi_global`, `refinement` (the left-right check and
sub-pixel fit) and `confidence`, and then `diagnosis` if the pair matches badly.

Scan lines are used, and not the annealer of `mrf`, as they are over ten times quicker and err less
on clean pairs. Ours are the chaining of the passes, and a confidence from evidence that the answer
did not shape: matches beyond the allowed range, and repeats within it.
"""
