"""The shortcut audit: proof, on every task, that only skill scores."""
