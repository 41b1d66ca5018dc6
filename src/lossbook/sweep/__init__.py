"""Running a chapter over a grid of parameters."""
