"""One loop IR for all languages, with statement bodies and source lines."""
