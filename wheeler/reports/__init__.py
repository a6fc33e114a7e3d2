"""Results as people read them: text, LaTeX, code, tables, figures and a page."""
