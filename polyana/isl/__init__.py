"""The only importer of islpy."""
