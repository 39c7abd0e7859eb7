"""The estimators of Guo, Zhao and Nabi (2023): the pairwise likelihood and `gee`."""
