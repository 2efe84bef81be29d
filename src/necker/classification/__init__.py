"""The work of `PyramidClassifier`: a user's images and files in, a `pyramid` trained or applied.

It stands apart from the estimator so that commands need not import scikit-learn, which takes
longer than many of them do.
"""
