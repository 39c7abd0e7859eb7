"""The planner, the facts that engines share, and the engines."""
