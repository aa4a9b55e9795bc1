"""Whether each window is whole: no holes, no repeats, and one model behind its scores."""
