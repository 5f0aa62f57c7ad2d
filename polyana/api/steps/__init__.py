"""The steps of a `Schedule`, as one class of methods for each kind."""
