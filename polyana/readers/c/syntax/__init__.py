"""From C text to a tree whose names and types are resolved."""
