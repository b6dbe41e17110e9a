"""Span scores that are sums of feature weights."""
