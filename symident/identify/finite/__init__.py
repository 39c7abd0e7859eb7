"""The engines. `decide` orders them; none prints, and none knows the catalog."""
