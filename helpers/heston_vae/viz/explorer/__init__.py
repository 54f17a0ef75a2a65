"""The explorer: a picture of a surface, and controls that move it."""
