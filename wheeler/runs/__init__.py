"""The run folder and its log: storage only. Nothing here runs what a folder holds."""
