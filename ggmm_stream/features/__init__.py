"""From samples to the segments that hold speech, and their features."""
