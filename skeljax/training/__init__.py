"""Run directories, the gradient loop, and the training of a recipe."""
