"""Language models as proposers: prompts out, replies in, and a sandbox for replies that are no formula."""
