"""The eye clinic's world: hidden retinal anatomy, and the OCT B-scans rendered from it."""
