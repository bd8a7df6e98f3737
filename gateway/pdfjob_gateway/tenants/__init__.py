"""What the gateway keeps in memory for each tenant."""
