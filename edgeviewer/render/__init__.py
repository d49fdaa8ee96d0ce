"""Pictures of a run. The screen and the exports are drawn by the same code."""
