"""Read the files that users bring, and refuse those that cannot be read rightly."""
