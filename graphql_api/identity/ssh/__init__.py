"""Who may log in by SSH: users' keys, the server's own, and the record of logins."""
