"""The pages for whoever answers for a project."""
