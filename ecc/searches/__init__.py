"""`ecc search`: the best model within the limits and the time. docs/search.md describes the method."""
