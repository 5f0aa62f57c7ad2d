"""IR to IR, written once for all languages."""
