"""A file becomes quotes or closes."""
