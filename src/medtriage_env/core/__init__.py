"""The engine: tasks, episodes, seeding and replies. It knows no medicine."""
