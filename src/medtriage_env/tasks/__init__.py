"""One module or folder for each family of tasks, and the registry."""
