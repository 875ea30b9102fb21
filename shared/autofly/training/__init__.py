"""Training: perception first, then the policy by cloning and DAgger."""
