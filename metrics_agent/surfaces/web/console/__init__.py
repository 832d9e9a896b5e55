"""The console: pages for people, rendered on the server from the same figures as the commands."""
