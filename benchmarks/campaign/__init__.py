"""The soundness campaign: random models, their truth, and the checks. See docs/soundness.md."""
