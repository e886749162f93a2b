"""Other libraries' fitted models as stages, and the fingerprints by which users' code is known."""
