"""Each module adds its commands to the parser. It imports what one needs only when that runs."""
