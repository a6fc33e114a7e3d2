"""The compiled part of the engine: one interpreter that runs every form's tape, and the solver around it."""
