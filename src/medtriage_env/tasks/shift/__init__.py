"""`ed-shift`: a waiting room and too few beds."""
