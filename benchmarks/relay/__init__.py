"""Bulk copies through a broker, beside a direct connection to the same sshd."""
