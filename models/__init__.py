"""The shipped background model; README.md is its card."""
