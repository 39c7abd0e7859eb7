"""Results as text. Views only arrange what a result already holds."""
