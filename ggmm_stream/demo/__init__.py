"""A self-contained demonstration on synthetic voices."""
