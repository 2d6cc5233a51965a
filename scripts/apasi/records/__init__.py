"""File formats. Everything else imports these; they import nothing else of ours."""
