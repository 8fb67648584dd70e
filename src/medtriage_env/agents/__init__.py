"""Players. They see observations only."""
