"""Building and calibrating the background model."""
