"""Where reports go: one sink a file."""
