"""The public models, the questions that they answer, and their results."""
