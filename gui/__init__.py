"""The desktop editor. Widgets and worker processes; the mathematics is all in bayesdsl."""
