"""What the commands share: options, connections, files and output."""
