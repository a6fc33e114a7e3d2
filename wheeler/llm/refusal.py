"""Why a reply gave no form."""


class Refusal(Exception):
    """A function that will not be scored. The message is a clause that starts with "it"."""
