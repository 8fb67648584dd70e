"""Running agents on the tasks, and reporting how they did."""
