"""The one legality test, and the questions that it answers."""
