"""What knows no store and no domain: errors, quantities, names, time, JSON and signals."""
