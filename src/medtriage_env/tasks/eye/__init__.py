"""The eye clinic: buy an OCT scan, then name the disease, box the lesion and give reasons."""
