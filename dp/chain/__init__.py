"""Linear and semi-Markov chains."""
