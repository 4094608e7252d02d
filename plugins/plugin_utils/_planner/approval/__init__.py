"""Hold a run to the plan that was approved."""
