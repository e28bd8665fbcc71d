"""Start-up, memory and every list, on a usual site and on one ten times as large."""
