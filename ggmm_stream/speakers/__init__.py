"""The gallery: each speaker's name and enrolment speech on disk."""
