"""The search: propose, screen, fit, log. Begin reading at run.py."""
