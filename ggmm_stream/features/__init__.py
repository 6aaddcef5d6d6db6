"""From samples to the feature frames of speech."""
