"""What one admission costs with ten times the waiting work, in ten times the leaves."""
