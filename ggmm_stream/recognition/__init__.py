"""From feature frames to a decision."""
