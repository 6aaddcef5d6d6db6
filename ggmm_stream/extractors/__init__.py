"""From a segment's features to statistics that add up, and from those to a raw score for each speaker."""
