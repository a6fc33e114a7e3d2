"""What fits mean: errors, bands, merit and the winner. Nothing here runs what a folder holds."""
