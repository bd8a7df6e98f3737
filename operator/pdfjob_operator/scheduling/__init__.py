"""What runs when, and where: the leader, the work queue, the order of each pool's jobs, and the scaler."""
