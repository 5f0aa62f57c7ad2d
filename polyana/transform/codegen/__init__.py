"""From a legal plan to a program."""
