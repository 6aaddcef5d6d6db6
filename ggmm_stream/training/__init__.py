"""Building and calibrating the model."""
