"""One small file for each board: what to send, and how to read what comes back."""
