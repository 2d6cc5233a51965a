"""The one exception that is shown without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the file, the cause and the remedy."""
