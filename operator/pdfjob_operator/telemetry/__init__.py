"""What the operator tells of its work: metrics, Kubernetes events and spans."""
