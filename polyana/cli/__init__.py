"""The polyana command."""
