"""Steps: each is a function from one plan to the next."""
