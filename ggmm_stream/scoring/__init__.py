"""From feature frames to calibrated scores."""
