def histogram(values, counts):
    """Counts each value. The data choose the cell, so the dependences are inexact."""
    for i in range(len(values)):
        counts[values[i]] += 1
