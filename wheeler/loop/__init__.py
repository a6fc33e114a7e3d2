"""The search: propose, screen, evaluate, log, register."""
