"""Users' own torch modules and estimators, as learners."""
