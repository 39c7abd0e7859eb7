"""Maximum likelihood: its searches, its errors and tests, and imputation from it."""
