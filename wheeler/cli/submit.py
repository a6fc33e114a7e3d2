"""Commands through which a person or an agent proposes forms."""

COMMANDS = ()
