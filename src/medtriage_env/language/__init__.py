"""Finding terms in free text, with negation."""
