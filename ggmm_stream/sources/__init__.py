"""Where audio comes from: microphones, files, URLs and telephone calls."""
