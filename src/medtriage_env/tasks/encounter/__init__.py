"""`full-encounter`: one patient, from the door to a disposition."""
