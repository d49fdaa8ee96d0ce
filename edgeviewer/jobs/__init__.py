"""The work itself. The window, the command line and the API all call these."""
