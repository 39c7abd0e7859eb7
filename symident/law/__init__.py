"""The law of a model at given parameters, in three back ends behind one `Law`."""
