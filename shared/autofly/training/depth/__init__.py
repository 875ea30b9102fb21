"""Training, fine-tuning and measurement of the depth head."""
