"""The window. Presentation only: panels read one State and never call each other."""
