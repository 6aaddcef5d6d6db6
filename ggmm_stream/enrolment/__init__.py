"""The companion trainer: from recordings to a speaker in the gallery."""
