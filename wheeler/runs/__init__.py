"""The run folder, its log, and the choice of a winner. Nothing here fits, or runs what a folder holds."""
