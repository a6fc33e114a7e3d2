"""Language models as proposers: prompts out, replies in, and LLM-SR's specifications."""
