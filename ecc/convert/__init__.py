"""Users' own torch modules and scikit-learn estimators, and their conversion to stages."""
