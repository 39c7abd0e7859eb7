"""A checked result, written out as an author would put it in an appendix."""
