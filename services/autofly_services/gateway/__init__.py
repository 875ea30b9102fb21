"""The message broker between drones and stage replicas."""
