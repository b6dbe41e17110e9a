"""A neural HMM learned from plain text, with more states than exact inference has room for."""
