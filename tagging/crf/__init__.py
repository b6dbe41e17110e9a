"""Feature-based CRFs of fixed and variable order."""
