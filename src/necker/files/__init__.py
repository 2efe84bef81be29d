"""Read the files that users bring, write results, and refuse what cannot be read rightly.

One compiled scanner (`fields`) serves every text format. It finds fields, plain numbers and
repeated texts; Python sees only the fields that it leaves, and names the line of any fault.
Whatever the content leaves open, such as bits or spins, is asked for (`problem_file`).
"""
