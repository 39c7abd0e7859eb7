"""The engines for models with families, and for one conditional taken as the evidence."""
