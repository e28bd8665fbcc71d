"""Who is calling, and what they have been granted."""
