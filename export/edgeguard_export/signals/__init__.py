"""Signals. Each adds its nodes to a guard's graph, which is the only place it is computed."""
