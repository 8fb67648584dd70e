"""The `medtriage` command."""
